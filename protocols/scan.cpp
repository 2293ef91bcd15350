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
  const auto* exposed = std::get_if<io::DetectorFrame>(&frame);
  const bool is_mask = exposed != nullptr && exposed->exposure == io::Exposure::kMask;
  if (is_mask && !protocol_.takes_masks()) return false;
  Plane& plane = follow_plane(frame);
  Series& series = series_.at(io::label_of(frame).series);
  PlanePipeline& own = plane.pipelines[io::label_of(frame).series];
  const bool fits = own.pipeline && own.has_signal && own.pipeline->accepts(frame);
  if (!fits || own.pipeline != series.pipeline) {
    // The state of a user's stages belongs to the series, whichever pipeline runs them.
    const std::vector<std::any> left = series.pipeline ? series.pipeline->leave() : std::vector<std::any>();
    series.pipeline = nullptr;
    if (!fits) {
      set_up(plane, frame, slot);
      ++series.setups;
    }
    series.pipeline = own.pipeline;
    series.pipeline->resume(left);
  }
  if (std::exchange(own.tuned, tuned_) != tuned_) series.pipeline->retune(*tuned_);
  series.pipeline->prepare(frame);
  if (is_mask) {
    // It passes the stages as an image does, so that the two are corrected and filtered alike.
    series.pipeline->pack(frame, nullptr, *uploads_, mask_slot_);
    series.pipeline->start(*uploads_, mask_slot_);
    mask_slot_.await();
  }
  if (!io::gives_image(frame)) return false;
  series.pipeline->pack(frame, early, *uploads_, slot);
  series.is_waiting = true;
  return true;
}

void Scan::start(FrameSlot& slot, sched::Effort effort) {
  Series& series = series_.at(slot.image.label.series);
  series.pipeline->start(*uploads_, slot, effort);
  series.is_waiting = false;
  ++series.frames;
  hosts_->check();  // a rehearsal awaits no frame, and would take a hang for the frame's cost
}

Scan Scan::stand_in() const {
  Scan other(group_, protocol_, description_, timing_, uploads_);
  other.hosts_ = hosts_;
  return other;
}

void Scan::run_yielding(FrameSlot& slot) {
  Series& series = series_.at(slot.image.label.series);
  series.pipeline->run_yielding(slot);
  series.is_waiting = false;
  ++series.frames;
}

std::size_t Scan::device_bytes(int rank, const io::Frame& frame) const {
  const std::size_t held = group_->stream(rank).held_bytes() + (rank == 0 ? uploads_->held_bytes() : 0);
  const io::SeriesKey& key = io::label_of(frame).series;
  const auto own = planes_.find({key.slice, plane_of(frame).index});
  if (own != planes_.end() && own->second.pipelines.contains(key)) return held;
  std::size_t pipelines = 0;
  for (const auto& [place, plane] : planes_) pipelines += plane.pipelines.size();
  return pipelines == 0 ? held : held + held / pipelines;
}

bool Scan::can_cut() const {
  return std::any_of(series_.begin(), series_.end(), [](const auto& series) {
    return series.second.pipeline && series.second.pipeline->can_cut();
  });
}

Scan::Plane& Scan::follow_plane(const io::Frame& frame) {
  const io::SeriesKey& key = io::label_of(frame).series;
  const io::PlaneId id = plane_of(frame);
  const int earlier_index = std::exchange(series_[key].plane, id.index);
  auto found = planes_.find({key.slice, id.index});
  const bool is_new = found == planes_.end() || found->second.serial != id.serial;
  if (!is_new && series_[key].is_waiting) return found->second;
  if (is_new) {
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
      for (auto& [series, own] : plane.pipelines) own.has_signal = false;
    }
    plane.calibration.follow(*readouts);
  }
  return plane;
}

void Scan::set_up(Plane& plane, const io::Frame& frame, FrameSlot& slot) {
  PlanePipeline& own = plane.pipelines.at(io::label_of(frame).series);
  group_->synchronize();  // earlier frames may still be using the old pipeline
  const std::optional<io::Frame> before =
      own.pipeline && own.has_signal ? own.pipeline->last_frame() : std::nullopt;
  own = {};
  own.pipeline = std::make_shared<Pipeline>(
      *group_, protocol_, SeriesStart{description_, frame, plane.calibration, hosts_},
      [&](Stream& stream) { return create_inlet(stream, description_, frame, before); }, timing_);
  if (!before) return;
  // The frame before gives the new pipeline something to start from.
  own.pipeline->pack(*before, nullptr, *uploads_, slot);
  own.pipeline->start(*uploads_, slot);
  slot.done->wait();
}

std::map<io::SeriesKey, Findings> Scan::findings() const {
  std::map<io::SeriesKey, Findings> all;
  for (const auto& [key, series] : series_) {
    if (!series.pipeline) continue;
    Findings& findings = all[key] = series.pipeline->findings();
    findings["frames"] = series.frames;
    findings["setups"] = series.setups;
    if (!description_.detector)
      findings["recalibrations"] = planes_.at({key.slice, series.plane}).calibration.recalibrations();
  }
  return all;
}

}  // namespace tactus::protocols
