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

io::PlaneId plane_of(const io::Frame& frame) {
  const auto* readouts = std::get_if<io::KspaceFrame>(&frame);
  return readouts != nullptr ? readouts->plane : io::PlaneId{};
}

}  // namespace

std::unique_ptr<Inlet> create_inlet(Stream& stream, const io::ScanDescription& scan, const io::Frame& frame,
                                    const std::optional<io::Frame>& before) {
  if (scan.detector)
    return create_detector_inlet(stream, {scan.matrix_x, scan.matrix_y}, std::get<io::DetectorFrame>(frame));
  return create_kspace_inlet(stream, std::get<io::KspaceFrame>(frame),
                             before ? &std::get<io::KspaceFrame>(*before) : nullptr);
}

void try_set_up(const Device& device, const Protocol& protocol, const io::ScanDescription& scan,
                const io::Frame& frame) {
  check_fit(protocol, scan);
  DeviceGroup group({device}, Links::kBest, Urgency::kUrgent);
  StageFailure failure;
  const auto inlet = create_inlet(group.stream(0), scan, frame);
  PlaneCalibration calibration;
  const StageChain built(group, 0, protocol, {scan, frame, calibration}, inlet->ports(), failure);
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
  Plane& plane = follow_plane(frame);
  Series& series = plane.series[io::label_of(frame).series];
  if (!series.pipeline || !series.has_signal || !series.pipeline->accepts(frame)) set_up(plane, frame, slot);
  if (std::exchange(series.tuned, tuned_) != tuned_) series.pipeline->retune(*tuned_);
  series.pipeline->prepare(frame);
  if (!io::gives_image(frame)) return false;
  pack(frame, slot, early);
  return true;
}

void Scan::pack(const io::Frame& frame, FrameSlot& slot, EarlyUpload* early) {
  const auto* readouts = std::get_if<io::KspaceFrame>(&frame);
  slot.plane = plane_of(frame).index;
  slot.encodings = readouts != nullptr ? readouts->encodings() : 1;
  pipeline_of(io::label_of(frame).series, slot.plane).pack(frame, early, *uploads_, slot);
}

void Scan::start(FrameSlot& slot, sched::Effort effort) {
  pipeline_of(slot.image.label.series, slot.plane).start(*uploads_, slot, effort);
  ++tallies_.at(slot.image.label.series).frames;
}

void Scan::run_yielding(FrameSlot& slot) {
  pipeline_of(slot.image.label.series, slot.plane).run_yielding(slot);
  ++tallies_.at(slot.image.label.series).frames;
}

Pipeline& Scan::pipeline_of(const io::SeriesKey& series, int plane) const {
  return *planes_.at({series.slice, plane}).series.at(series).pipeline;
}

std::size_t Scan::device_bytes(int rank, const io::Frame& frame) const {
  const std::size_t held = group_->stream(rank).held_bytes() + (rank == 0 ? uploads_->held_bytes() : 0);
  const io::SeriesKey& key = io::label_of(frame).series;
  const auto own = planes_.find({key.slice, plane_of(frame).index});
  if (own != planes_.end() && own->second.series.contains(key)) return held;
  std::size_t pipelines = 0;
  for (const auto& [place, plane] : planes_) pipelines += plane.series.size();
  return pipelines == 0 ? held : held + held / pipelines;
}

bool Scan::can_cut() const {
  for (const auto& [place, plane] : planes_) {
    for (const auto& [key, series] : plane.series) {
      if (series.pipeline && series.pipeline->can_cut()) return true;
    }
  }
  return false;
}

Scan::Plane& Scan::follow_plane(const io::Frame& frame) {
  const io::SeriesKey& key = io::label_of(frame).series;
  const io::PlaneId id = plane_of(frame);
  const int earlier_index = std::exchange(tallies_[key].plane, id.index);
  auto found = planes_.find({key.slice, id.index});
  if (found == planes_.end() || found->second.serial != id.serial) {
    const auto earlier = planes_.find({key.slice, earlier_index});
    Plane begun{id.serial,
                PlaneCalibration(earlier == planes_.end() ? nullptr : &earlier->second.calibration)};
    group_->synchronize();  // earlier frames may still be using the plane that this one replaces
    found = planes_.insert_or_assign({key.slice, id.index}, std::move(begun)).first;
  }
  Plane& plane = found->second;
  if (const auto* readouts = std::get_if<io::KspaceFrame>(&frame)) {
    if (plane.calibration.is_void_for(*readouts)) {
      plane.calibration = PlaneCalibration(&plane.calibration);
      for (auto& [other, series] : plane.series) series.has_signal = false;
    }
    plane.calibration.follow(*readouts);
  }
  return plane;
}

void Scan::set_up(Plane& plane, const io::Frame& frame, FrameSlot& slot) {
  const io::SeriesKey& key = io::label_of(frame).series;
  Series& series = plane.series.at(key);
  group_->synchronize();  // earlier frames may still be using the old pipeline
  const std::optional<io::Frame> before =
      series.pipeline && series.has_signal ? series.pipeline->last_frame() : std::nullopt;
  const std::vector<std::any> left = series.pipeline ? series.pipeline->leave() : std::vector<std::any>();
  series = {};
  series.pipeline = std::make_unique<Pipeline>(
      *group_, protocol_, SeriesStart{description_, frame, plane.calibration},
      [&](Stream& stream) { return create_inlet(stream, description_, frame, before); }, timing_);
  ++tallies_.at(key).setups;
  if (before) {
    // The frame before gives the new pipeline something to start from.
    series.pipeline->pack(*before, nullptr, *uploads_, slot);
    series.pipeline->start(*uploads_, slot);
    slot.done->wait();
  }
  series.pipeline->resume(left);
}

std::map<io::SeriesKey, Findings> Scan::findings() const {
  std::map<io::SeriesKey, Findings> all;
  for (const auto& [key, tally] : tallies_) {
    const Plane& plane = planes_.at({key.slice, tally.plane});
    const auto series = plane.series.find(key);
    if (series == plane.series.end() || !series->second.pipeline) continue;
    Findings& findings = all[key] = series->second.pipeline->findings();
    findings["frames"] = tally.frames;
    findings["setups"] = tally.setups;
    if (!description_.detector) findings["recalibrations"] = plane.calibration.recalibrations();
  }
  return all;
}

}  // namespace tactus::protocols
