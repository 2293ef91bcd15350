#include "protocols/scan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "kernels/error.hpp"

namespace tactus::protocols {

namespace {

void check_fit(const Protocol& protocol, const io::ScanDescription& scan) {
  const PortType given = scan.detector ? PortType::kDetectorCounts : PortType::kKspace;
  if (protocol.scan_type != given) {
    throw UsageError(fmt::format("the protocol {} takes {}, but the input holds {}; choose one such as {}",
                                 protocol.name, name_of(protocol.scan_type), name_of(given),
                                 default_protocol(scan)));
  }
  if (scan.detector && protocol.settings.number("matrix"))
    throw UsageError("the setting matrix is for MRI; size an X-ray image with crop and binning");
}

}  // namespace

std::unique_ptr<Inlet> create_inlet(Stream& stream, const io::ScanDescription& scan, const io::Frame& frame,
                                    const std::optional<io::Frame>& before) {
  if (scan.detector)
    return create_detector_inlet(stream, {scan.matrix_x, scan.matrix_y}, std::get<io::DetectorFrame>(frame));
  return create_kspace_inlet(stream, std::get<io::KspaceFrame>(frame).kspace,
                             before ? &std::get<io::KspaceFrame>(*before).kspace : nullptr);
}

void try_set_up(const Device& device, const Protocol& protocol, const io::ScanDescription& scan,
                const io::Frame& frame) {
  check_fit(protocol, scan);
  DeviceGroup group({device}, Links::kBest, Urgency::kUrgent);
  StageFailure failure;
  const auto inlet = create_inlet(group.stream(0), scan, frame);
  const StageChain built(group, 0, protocol, scan, frame, inlet->port(), failure);
  group.synchronize();
}

Scan::Scan(std::shared_ptr<DeviceGroup> group, Protocol protocol, io::ScanDescription description,
           Timing timing, std::shared_ptr<Stream> uploads)
    : group_(std::move(group)),
      uploads_(uploads ? std::move(uploads) : Stream::open(group_->stream(0).device())),
      protocol_(std::move(protocol)),
      description_(std::move(description)),
      timing_(timing) {
  check_fit(protocol_, description_);
  if (const ProtocolStage* kernel = protocol_.first_kernel();
      kernel != nullptr && !group_->stream(0).device().is_gpu()) {
    throw UsageError(fmt::format(
        "{}: the stage '{}' is a CUDA kernel, which the CPU cannot run; use a GPU, or a host stage",
        kernel->header.place, kernel->name));
  }
}

bool Scan::submit(const io::Frame& frame, FrameSlot& slot) {
  if (!load(frame, slot)) return false;
  start(slot);
  return true;
}

bool Scan::load(const io::Frame& frame, FrameSlot& slot, EarlyUpload* early) {
  Series& series = series_[io::label_of(frame).series];
  if (!series.pipeline || !series.pipeline->accepts(frame)) set_up(series, frame, slot);
  if (std::exchange(series.tuned, tuned_) != tuned_) series.pipeline->retune(*tuned_);
  series.pipeline->prepare(frame);
  if (!io::gives_image(frame)) return false;
  series.pipeline->pack(frame, early, *uploads_, slot);
  return true;
}

void Scan::start(FrameSlot& slot, sched::Effort effort) {
  Series& series = series_.at(slot.image.label.series);
  series.pipeline->start(*uploads_, slot, effort);
  ++series.frames;
}

void Scan::run_yielding(FrameSlot& slot) {
  Series& series = series_.at(slot.image.label.series);
  series.pipeline->run_yielding(slot);
  ++series.frames;
}

std::size_t Scan::device_bytes(int rank, const io::Frame& frame) const {
  const std::size_t held = group_->stream(rank).held_bytes() + (rank == 0 ? uploads_->held_bytes() : 0);
  return series_.empty() || series_.contains(io::label_of(frame).series) ? held
                                                                         : held + held / series_.size();
}

bool Scan::can_cut() const {
  return std::any_of(series_.begin(), series_.end(), [](const auto& series) {
    return series.second.pipeline && series.second.pipeline->can_cut();
  });
}

void Scan::set_up(Series& series, const io::Frame& frame, FrameSlot& slot) {
  group_->synchronize();  // earlier frames may still be using the old pipeline
  const std::optional<io::Frame> before = series.pipeline ? series.pipeline->last_frame() : std::nullopt;
  const std::vector<std::any> left = series.pipeline ? series.pipeline->leave() : std::vector<std::any>();
  series.pipeline = nullptr;
  series.pipeline = std::make_unique<Pipeline>(
      *group_, protocol_, description_,
      [&](Stream& stream) { return create_inlet(stream, description_, frame, before); }, frame, timing_);
  series.tuned = nullptr;
  ++series.setups;
  if (before) {
    // The frame before, which may be a scan's only full reference, gives the new pipeline something to start
    // from.
    series.pipeline->pack(*before, nullptr, *uploads_, slot);
    series.pipeline->start(*uploads_, slot);
    slot.done->wait();
  }
  series.pipeline->resume(left);
}

std::map<io::SeriesKey, Findings> Scan::findings() const {
  std::map<io::SeriesKey, Findings> all;
  for (const auto& [key, series] : series_) {
    if (!series.pipeline) continue;
    Findings& findings = all[key] = series.pipeline->findings();
    findings["frames"] = series.frames;
    findings["setups"] = series.setups;
  }
  return all;
}

}  // namespace tactus::protocols
