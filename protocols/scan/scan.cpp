#include "protocols/scan/scan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "kernels/error.hpp"
#include "protocols/model/delayed_stages.hpp"
#include "protocols/stages/mri/spiral/field_trials.hpp"

namespace tactus::protocols {

namespace {

/// Partitions must not pass for the slices whose labels they have.
void check_separates_slices(const Protocol& protocol, std::size_t slices) {
  const auto refuse = [&](const std::string& who) {
    throw UsageError(fmt::format(
        "{} cannot separate this scan's {} simultaneous slices; use the protocol nlinv or cartesian", who,
        slices));
  };
  for (const ProtocolStage& stage : protocol.stages) {
    const StageKind& kind = stage.kind;
    const bool reconstructs = kind.input == PortType::kKspace && kind.output == PortType::kComplexImage;
    if (kind.joins_encodings || (reconstructs && !kind.unfolds))
      refuse(fmt::format("the {} stage '{}' of the protocol {}", kind.name, stage.name, protocol.name));
  }
  if (!protocol.source_options().unfolds) refuse("the protocol " + protocol.name);
}

void check_fit(const Protocol& protocol, const io::ScanDescription& scan) {
  const PortType given = scan.detector ? PortType::kDetectorCounts : PortType::kKspace;
  if (protocol.scan_type != given) {
    throw UsageError(fmt::format("the protocol {} takes {}, but the input holds {}; choose one such as {}",
                                 protocol.name, name_of(protocol.scan_type), name_of(given),
                                 default_protocol(scan)));
  }
  if (scan.detector && protocol.settings.number("matrix"))
    throw UsageError("the setting matrix is for MRI; size an X-ray image with crop and binning");
  if (const std::size_t slices = scan.simultaneous_slices_mm.size(); slices > 0)
    check_separates_slices(protocol, slices);
  delayed_stages(protocol);  // It refuses a look-ahead that would mix frames.
}

bool is_mask(const io::Frame& frame) {
  const auto* exposed = std::get_if<io::DetectorFrame>(&frame);
  return exposed != nullptr && exposed->exposure == io::Exposure::kMask;
}

io::PlaneId plane_of(const io::Frame& frame) {
  const auto* readouts = std::get_if<io::KspaceFrame>(&frame);
  return readouts != nullptr ? readouts->plane : io::PlaneId{};
}

BackgroundWorks create_background(const Protocol& protocol, const io::ScanDescription& scan) {
  BackgroundWorks works;
  for (const ProtocolStage& stage : protocol.stages) {
    if (stage.kind.create_background != nullptr)
      works[stage.name] = stage.kind.create_background(stage.settings, scan);
  }
  return works;
}

}  // namespace

std::unique_ptr<InputBuffer> create_input_buffer(Stream& stream, const io::ScanDescription& scan,
                                                 const io::Frame& frame,
                                                 const std::optional<io::Frame>& before) {
  if (scan.detector)
    return create_detector_input(stream, {scan.matrix_x, scan.matrix_y}, std::get<io::DetectorFrame>(frame));
  return create_kspace_input(stream, std::get<io::KspaceFrame>(frame),
                             before ? &std::get<io::KspaceFrame>(*before) : nullptr);
}

void try_set_up(Stream& stream, const Protocol& protocol, const io::ScanDescription& scan,
                const io::Frame& frame) {
  check_fit(protocol, scan);
  DeviceGroup group(stream);
  StageFailure failure;
  const auto input_buffer = create_input_buffer(group.stream(0), scan, frame);
  PlaneCalibration calibration;
  const SeriesStart start{.scan = scan,
                          .first_frame = frame,
                          .calibration = calibration,
                          .background = create_background(protocol, scan)};
  const StageChain built(group, 0, protocol, start, input_buffer->ports(), failure);
  group.synchronize();
}

int separate_slices(const io::ScanDescription& scan) {
  return divide_up(scan.slices, std::max(static_cast<int>(scan.simultaneous_slices_mm.size()), 1));
}

std::int64_t announced_series(const Protocol& protocol, const io::ScanDescription& scan, int device_sets) {
  return divide_up(separate_slices(scan), device_sets) *
         (protocol.joins_encodings() ? 1 : std::int64_t{scan.sets} * scan.contrasts);
}

Scan::Scan(std::shared_ptr<DeviceGroup> group, Protocol protocol, io::ScanDescription description,
           Timing timing, std::shared_ptr<Stream> uploads, std::optional<BackgroundWorks> background)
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
  background_ = background ? std::move(*background) : create_background(protocol_, description_);
}

void Scan::cancel() {
  hosts_->cancel();
  for (const auto& [stage, work] : background_) work->cancel();
}

void Scan::schedule_background(sched::Scheduler& scheduler, int device) {
  for (const auto& [stage, work] : background_)
    work->schedule(scheduler, device, protocol_.overrun() == sched::Overrun::kDrop);
}

void Scan::before_frame(const io::Frame& frame) {
  if (!io::gives_image(frame)) return;
  for (const auto& [stage, work] : background_) work->before_image(io::label_of(frame), group_->stream(0));
}

void Scan::end_background() {
  for (const auto& [stage, work] : background_) work->end();
}

void Scan::start_host_stages() {
  for (const ProtocolStage& stage : protocol_.stages) {
    if (stage.kind.host_code) hosts_->of(stage.kind.host_code);
  }
}

bool Scan::submit(const io::Frame& frame, FrameSlot& slot) {
  before_frame(frame);
  if (!load(frame, slot)) return false;
  start(slot);
  return true;
}

bool Scan::load(const io::Frame& frame, FrameSlot& slot, EarlyUpload* early, const SetUpRunner& run_set_up) {
  if (!load_input(frame, slot, early, run_set_up)) return false;
  if (looks_ahead_) load_image(pending_image(slot), slot, run_set_up);
  return true;
}

bool Scan::load_input(const io::Frame& frame, FrameSlot& slot, EarlyUpload* early,
                      const SetUpRunner& run_set_up) {
  if (is_mask(frame) && !protocol_.takes_masks()) return false;
  Plane* plane = has_plane_of(frame) ? &follow_plane(frame) : nullptr;
  const auto work = [&] { load_into(plane != nullptr ? *plane : follow_plane(frame), frame, slot, early); };
  if (!run_set_up || (plane != nullptr && is_routine(*plane, frame))) {
    work();
  } else {
    run_set_up(work);
  }
  return io::gives_image(frame);
}

PendingImage Scan::pending_image(const FrameSlot& slot) const {
  return {series_.at(slot.series()).pipeline, tuned_, slot.labels};
}

void Scan::load_image(const PendingImage& image, FrameSlot& slot, const SetUpRunner& run_set_up) {
  using enum StagePart;
  std::shared_ptr<Pipeline>& earlier = series_.at(image.series()).image_pipeline;
  const bool takes_over = earlier && earlier != image.pipeline;
  const bool frees_earlier = takes_over && !keeps(*earlier, image.series());
  const bool retunes = image.pipeline->tuning(kDelayed) != image.tuned;
  const auto work = [&] {
    // The state of the delayed stages follows the order of the images.
    if (takes_over) image.pipeline->resume(earlier->leave(kDelayed), kDelayed);
    if (frees_earlier) group_->synchronize();  // its last image may still be under way
    earlier = image.pipeline;
    if (retunes) image.pipeline->retune(image.tuned, kDelayed);
    slot.labels = image.labels;
    image.pipeline->pack_images(image.later_frames, slot);
  };
  run_set_up && (frees_earlier || retunes) ? run_set_up(work) : work();
}

bool Scan::keeps(const Pipeline& pipeline, const io::SeriesKey& series) const {
  return std::any_of(planes_.lower_bound({series.slice, 0}), planes_.lower_bound({series.slice + 1, 0}),
                     [&](const auto& plane) {
                       const auto own = plane.second.pipelines.find(series);
                       return own != plane.second.pipelines.end() && own->second.pipeline.get() == &pipeline;
                     });
}

bool Scan::has_plane_of(const io::Frame& frame) const {
  const auto found = planes_.find({io::label_of(frame).series.slice, plane_of(frame).index});
  return found != planes_.end() && found->second.serial == plane_of(frame).serial;
}

bool Scan::is_routine(const Plane& plane, const io::Frame& frame) const {
  const auto found = plane.pipelines.find(io::label_of(frame).series);
  if (found == plane.pipelines.end() || !io::gives_image(frame)) return false;
  const PlanePipeline& own = found->second;
  return own.fits(frame) && own.pipeline->tuning(StagePart::kCurrent) == tuned_ && own.pipeline->is_settled();
}

void Scan::load_into(Plane& plane, const io::Frame& frame, FrameSlot& slot, EarlyUpload* early) {
  Series& series = series_.at(io::label_of(frame).series);
  PlanePipeline& own = plane.pipelines[io::label_of(frame).series];
  const bool fits = own.fits(frame);
  if (!fits || own.pipeline != series.pipeline) {
    // The state of a user's stages belongs to the series, whichever pipeline runs them.
    const std::vector<std::any> left =
        series.pipeline ? series.pipeline->leave(StagePart::kCurrent) : std::vector<std::any>();
    series.pipeline = nullptr;
    if (!fits) {
      set_up(plane, frame, slot);
      ++series.setups;
      series.slices.assign(1, io::label_of(frame).series);
      for (int slice = 1; slice < std::ssize(description_.simultaneous_slices_mm); ++slice)
        series.slices.push_back(std::get<io::KspaceFrame>(frame).encoding(slice).label.series);
    }
    series.pipeline = own.pipeline;
    series.pipeline->resume(left, StagePart::kCurrent);
  }
  if (series.pipeline->tuning(StagePart::kCurrent) != tuned_)
    series.pipeline->retune(tuned_, StagePart::kCurrent);
  series.pipeline->prepare(frame);
  if (is_mask(frame)) {
    // It passes the stages as an image does, so that the two are corrected and filtered alike.
    series.pipeline->pack(frame, nullptr, *uploads_, mask_slot_);
    series.pipeline->start(*uploads_, mask_slot_);
    mask_slot_.await();
  }
  if (!io::gives_image(frame)) return;
  series.pipeline->pack(frame, early, *uploads_, slot);
  series.is_waiting = true;
}

void Scan::start(FrameSlot& slot, sched::Effort effort) {
  Series& series = series_.at(slot.series());
  series.pipeline_for(slot).start(*uploads_, slot, effort);
  if (slot.has_input) {
    series.is_waiting = false;
    ++series.frames;
  }
  hosts_->check();  // a rehearsal awaits no frame, and would take a hang for the frame's cost
}

Scan Scan::stand_in() const {
  BackgroundWorks background;
  for (const auto& [stage, work] : background_) background[stage] = work->stand_in();
  Scan other(group_, protocol_, description_, timing_, uploads_, background);
  other.hosts_ = hosts_;
  return other;
}

int Scan::series_count() const {
  return static_cast<int>(
      std::ranges::count_if(series_, [](const auto& series) { return series.second.pipeline != nullptr; }));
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
  const bool is_new = !has_plane_of(frame);
  if (!is_new && series_[key].is_waiting) return found->second;
  const bool has_partitions = !description_.simultaneous_slices_mm.empty();
  if (is_new) {
    const auto earlier = planes_.find({key.slice, earlier_index});
    Plane begun{id.serial, PlaneCalibration(earlier == planes_.end() ? nullptr : &earlier->second.calibration,
                                            has_partitions)};
    group_->synchronize();  // earlier frames may still be using the plane that this one replaces
    found = planes_.insert_or_assign({key.slice, id.index}, std::move(begun)).first;
  }
  Plane& plane = found->second;
  if (const auto* readouts = std::get_if<io::KspaceFrame>(&frame)) {
    if (plane.calibration.is_void_for(*readouts)) {
      plane.calibration = PlaneCalibration(&plane.calibration, has_partitions);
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
  const SeriesStart start{description_, frame, plane.calibration, hosts_, background_};
  settle_field_map(*group_, protocol_, start);
  own.pipeline = std::make_shared<Pipeline>(
      *group_, protocol_, start,
      [&](Stream& stream) { return create_input_buffer(stream, description_, frame, before); }, timing_);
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
    for (int slice = 0; slice < std::ssize(series.slices); ++slice) {
      Findings& findings = all[series.slices[slice]] = series.pipeline->findings(slice);
      findings["frames"] = series.frames;
      findings["setups"] = series.setups;
      if (!description_.detector)
        findings["recalibrations"] = planes_.at({key.slice, series.plane}).calibration.recalibrations();
    }
  }
  return all;
}

}  // namespace tactus::protocols
