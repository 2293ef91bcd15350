#include "protocols/pipeline/pipeline.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "io/carm/carm_view.hpp"

namespace tactus::protocols {
namespace {

template <class SomeBuffer>
void grow(SomeBuffer& buffer, Stream& stream, std::size_t size) {
  if (buffer.size() < size) buffer = SomeBuffer(stream, size);
}

template <class Value>
std::span<const Value> values_of(const std::byte* bytes, std::size_t size) {
  return {reinterpret_cast<const Value*>(bytes), size / sizeof(Value)};
}

/// Returns the first byte of a device's rows of an image, and their size in bytes.
std::pair<std::size_t, std::size_t> band_of(std::size_t bytes, int rows, int rank, int devices) {
  const Range band = share_of(rows, rank, devices);
  return {bytes / rows * band.begin, bytes / rows * band.size()};
}

io::ImageView view_of(const OutputImage& image, const io::FrameLabel& label, const std::byte* pixels) {
  io::ImageView view{label, image.matrix.width,     image.matrix.height, image.kind,    {},
                     {},    image.pixel_spacing_mm, image.derivation,    image.channels};
  if (image.kind == io::ImageKind::kDisplay) {
    view.greys = values_of<std::uint16_t>(pixels, image.bytes());
  } else {
    view.pixels = values_of<float>(pixels, image.bytes());
  }
  return view;
}

}  // namespace

Pipeline::Pipeline(DeviceGroup& group, const Protocol& protocol, const SeriesStart& start,
                   const std::function<std::unique_ptr<InputBuffer>(Stream&)>& create_input_buffer,
                   Timing timing)
    : group_(group),
      stream_(group.stream(0)),
      timing_(timing),
      input_matrix_{start.scan.matrix_x, start.scan.matrix_y},
      looks_ahead_(protocol.lookahead_frames() > 0),
      joins_encodings_(start.scan.simultaneous_slices_mm.empty()),
      step_names_(std::make_shared<std::vector<std::string>>()) {
  const int replicas = protocol.splits_rows() ? group.size() : 1;
  replicas_.reserve(replicas);
  for (int rank = 0; rank < replicas; ++rank) {
    std::unique_ptr<InputBuffer> input_buffer = create_input_buffer(group.stream(rank));
    const std::vector<Port> ports = input_buffer->ports();
    replicas_.push_back({{group, rank, protocol, start, ports, *failure_}, std::move(input_buffer)});
  }
  const std::vector<StageStep>& steps = replicas_.front().steps;
  can_cut_ = protocol.overrun() == sched::Overrun::kDrop &&
             std::ranges::any_of(steps, [](const StageStep& step) { return step.enqueue_cut != nullptr; });
  if (timing_ == Timing::kEachStep) {
    step_names_->emplace_back("upload");
    for (const StageStep& step : steps) step_names_->push_back(step.name);
    step_names_->emplace_back("download");
    stamps_ns_ = Buffer<std::uint64_t>(stream_, step_names_->size() + 1);
  }
  record();
  record_delayed();
}

void Pipeline::record() {
  if (replicas_.size() > 1) plan_exchanges();
  recording_ = group_.record([&] { enqueue_steps(StagePart::kCurrent, sched::Effort::kFull); });
  is_newly_recorded_ = true;
  frames_since_recording_ = 0;
  cut_recording_ = nullptr;
}

void Pipeline::record_delayed() {
  if (replicas_.front().current_steps == replicas_.front().steps.size()) return;
  delayed_recording_ = group_.record([&] { enqueue_steps(StagePart::kDelayed, sched::Effort::kFull); });
  frames_since_recording_ = 0;
}

void Pipeline::plan_exchanges() {
  group_.synchronize();  // earlier frames may still be using the old ones
  exchanges_.clear();
  for (std::size_t index = 0; index < replicas_.front().steps.size(); ++index) {
    std::vector<std::vector<ImageRead>> reads(replicas_.size());
    for (const int rank : group_.ranks()) {
      if (const StageStep& step = replicas_[rank].steps[index]; step.reads) reads[rank] = step.reads();
    }
    exchanges_.emplace_back(group_, reads);
  }
}

void Pipeline::enqueue_steps(StagePart part, sched::Effort effort, bool gives_way) {
  const bool is_current = part == StagePart::kCurrent;
  const std::size_t current_steps = replicas_.front().current_steps;
  const std::size_t end = is_current ? current_steps : replicas_.front().steps.size();
  if (is_current) stamp(1);
  for (std::size_t index = is_current ? 0 : current_steps; index < end; ++index) {
    if (!exchanges_.empty()) exchanges_[index].run();
    for (std::size_t rank = 0; rank < replicas_.size(); ++rank) {
      StageStep& step = replicas_[rank].steps[index];
      if (effort == sched::Effort::kCut && step.enqueue_cut) {
        step.enqueue_cut();
      } else if (gives_way && (step.run_yielding || step.has_unknown_kernel)) {
        run_in_gaps(group_.stream(static_cast<int>(rank)), step);
      } else {
        step.enqueue();
      }
    }
    stamp(index + 2);
  }
}

sched::FrameProfile Pipeline::profile() const {
  // The first frame of new work may be cold, so only the second shows what a usual one takes.
  constexpr int kUnknownFrames = 2;
  const bool calls_host = std::ranges::any_of(replicas_.front().steps, &StageStep::calls_host);
  const double ratio = std::max(recording_->worst_case_ratio(),
                                delayed_recording_ ? delayed_recording_->worst_case_ratio() : 1);
  return {.worst_case_ratio =
              frames_since_recording_ < kUnknownFrames ? std::numeric_limits<double>::infinity() : ratio,
          .needs_pieces =
              calls_host || recording_->is_huge() || (delayed_recording_ && delayed_recording_->is_huge())};
}

bool Pipeline::accepts(const io::Frame& frame) const {
  const auto stage_accepts = [&](const auto& built) { return built.stage->accepts(frame); };
  return input_buffer().accepts(frame) && std::ranges::all_of(replicas_.front().stages, stage_accepts);
}

void Pipeline::prepare(const io::Frame& frame) {
  if (const auto* exposed = std::get_if<io::DetectorFrame>(&frame); exposed != nullptr && !has_images_) {
    begins_with_flats_ |= exposed->exposure == io::Exposure::kFlat;
    has_images_ = exposed->exposure == io::Exposure::kImage;
  }
  follows_image_ = io::gives_image(frame);
  bool has_changed = false;
  for (const Replica& replica : replicas_) {
    for (const auto& built : replica.stages) has_changed |= built.stage->prepare(frame);
  }
  if (has_changed) record();
  // A frame that has had to wait for a recording is spared the second one.
  if (!std::exchange(is_newly_recorded_, false) && can_cut_ && !cut_recording_)
    cut_recording_ = group_.record([&] { enqueue_steps(StagePart::kCurrent, sched::Effort::kCut); });
}

void Pipeline::retune(std::shared_ptr<const Protocol> tuned, StagePart part) {
  for (const Replica& replica : replicas_) {
    for (const auto& built : replica.stages) {
      if (built.part == part) built.stage->retune(tuned->stages[built.index].settings);
    }
  }
  part == StagePart::kCurrent ? record() : record_delayed();
  (part == StagePart::kCurrent ? tuned_ : delayed_tuned_) = std::move(tuned);
}

void Pipeline::pack(const io::Frame& frame, EarlyUpload* early, Stream& uploads, FrameSlot& slot) const {
  grow(slot.upload, stream_, input_buffer().memory().size());
  if (stream_.device().is_gpu() && replicas_.size() == 1)
    grow(slot.uploaded, uploads, input_buffer().memory().size());
  if (!slot.arrived) slot.arrived = uploads.create_fence();
  slot.early.clear();
  if (early != nullptr) std::swap(slot.early, *early);
  input_buffer().pack(frame, slot.early, slot.upload.data());
  slot.has_input = true;
  const auto* readouts = std::get_if<io::KspaceFrame>(&frame);
  slot.labels.assign(1, io::label_of(frame));
  for (int index = 1; readouts != nullptr && index < readouts->encodings(); ++index)
    slot.labels.push_back(readouts->encoding(index).label);
  pack_images(0, slot);
}

std::byte* Pipeline::pixels_in(const FrameSlot& slot, int index) const {
  return slot.pixels.data() + (index + 1) * ImagePool::kHeadroomBytes + index * output().bytes();
}

void Pipeline::pack_images(int later_frames, FrameSlot& slot) const {
  std::size_t further_bytes = 0;
  for (const StageChain::Output& one : outputs()) further_bytes += one.further.bytes();
  grow(slot.pixels, stream_, outputs().size() * (ImagePool::kHeadroomBytes + output().bytes()));
  grow(slot.stamps_ns, stream_, stamps_ns_.size());
  grow(slot.held, stream_, 1);
  grow(slot.roadmap, stream_, 1);
  grow(slot.further_bytes, stream_, further_bytes);
  slot.failure = failure_;
  *slot.held.data() = 0;
  *slot.roadmap.data() = RoadmapStatus::kNone;
  if (!slot.done) slot.done = stream_.create_fence();

  slot.later_frames = later_frames;
  slot.step_names = step_names_;
  slot.first_step = slot.has_input ? 0 : replicas_.front().current_steps + 1;
  slot.encodings = joins_encodings_ ? static_cast<int>(slot.labels.size()) : 1;
  slot.later_results.resize(outputs().size() - 1);
  std::byte* further_memory = slot.further_bytes.data();
  for (int index = 0; index < slot.results(); ++index) {
    const auto& [image, encoding, further] = outputs()[index];
    FrameResult& result = slot.result(index);
    result.image = view_of(image, slot.labels.at(encoding), pixels_in(slot, index));
    result.image.full_scale = image.full_scale;
    io::CarmPosition& carm = result.image.label.carm;
    carm = io::MappedImage{input_matrix_, image.derivation.map, image.matrix}.position(carm);
    result.image.derivation.meaning.is_transmission |=
        begins_with_flats_ && image.kind == io::ImageKind::kTransmission;
    further.lay_out(further_memory, result.further);
    further_memory += further.bytes();
  }
}

void Pipeline::run(StagePart part, sched::Effort effort, Recording& recording) {
  if (!stream_.device().is_gpu() || !group_.is_in_pieces()) return recording.replay();
  group_.barrier();
  enqueue_steps(part, effort, true);
  group_.barrier();
}

void Pipeline::run_delayed(int later_frames) {
  for (const auto& built : replicas_.front().stages) built.stage->put_out(later_frames);
  stamp(replicas_.front().current_steps + 1);
  if (delayed_recording_) run(StagePart::kDelayed, sched::Effort::kFull, *delayed_recording_);
}

void Pipeline::start(Stream& uploads, FrameSlot& slot, sched::Effort effort) {
  if (slot.later_frames) {
    for (const Replica& replica : replicas_) {
      for (const auto& built : replica.stages) built.stage->begin_image(slot.labels[built.encoding]);
    }
  }
  if (slot.has_input) {
    replicas_.size() == 1 ? upload(uploads, slot) : upload_bands(slot);
    if (!cut_recording_) effort = sched::Effort::kFull;
    run(StagePart::kCurrent, effort, effort == sched::Effort::kCut ? *cut_recording_ : *recording_);
    ++frames_since_recording_;
  }
  if (!slot.later_frames) return slot.done->place();
  if (looks_ahead_) run_delayed(*slot.later_frames);
  for (int index = 0; index < slot.results(); ++index) {
    download_bands(slot, index);
    for (const ByteCopy& copy : outputs()[index].further.downloads(slot.result(index).further))
      stream_.copy(copy.to, copy.from, copy.bytes);
  }
  if (output().roadmap != nullptr) stream_.copy(slot.roadmap.data(), output().roadmap, sizeof(RoadmapStatus));
  stamp(step_names_->size());
  stream_.copy(slot.stamps_ns.data(), stamps_ns_.data(), stamps_ns_.bytes());
  if (output().is_held != nullptr) stream_.copy(slot.held.data(), output().is_held, sizeof(int));
  slot.done->place();
  // What this puts on the stream does not hold the image up.
  for (const auto& built : replicas_.front().stages) built.stage->end_image(slot.image.label);
}

void Pipeline::upload(Stream& uploads, FrameSlot& slot) const {
  const Buffer<std::byte>& memory = input_buffer().memory();
  const std::size_t early_bytes = slot.early.bytes();
  const std::size_t bytes = memory.bytes() - early_bytes;
  const std::byte* rest = slot.upload.data() + early_bytes;
  const bool overlaps = !stream_.is_in_pieces() && !stream_.is_idle();
  stamp(0);
  if (overlaps) {
    uploads.copy(slot.uploaded.data(), rest, bytes);
    slot.arrived->place();
    slot.arrived->hold(stream_);
  }
  stream_.copy(memory.data() + early_bytes, overlaps ? slot.uploaded.data() : rest, bytes);
  slot.early.copy_to(stream_, memory.data());
}

void Pipeline::upload_bands(const FrameSlot& slot) const {
  stamp(0);
  for (const int rank : group_.ranks()) {
    const Buffer<std::byte>& memory = replicas_[rank].input_buffer->memory();
    const auto [first, bytes] = band_of(memory.bytes(), input_matrix_.height, rank, group_.size());
    const Transfer band{rank, memory.data() + first, kHost, slot.upload.data() + first, bytes};
    transfer(group_, {&band, 1});
  }
}

void Pipeline::download_bands(const FrameSlot& slot, int index) const {
  const int replicas = static_cast<int>(replicas_.size());
  for (int rank = 0; rank < replicas; ++rank) {
    const OutputImage& image = replicas_[rank].outputs[index].image;
    const auto [first, bytes] = band_of(image.bytes(), image.matrix.height, rank, replicas);
    const Transfer band{kHost, pixels_in(slot, index) + first, rank,
                        static_cast<const std::byte*>(image.pixels) + first, bytes};
    transfer(group_, {&band, 1});
  }
  if (replicas > 1) group_.join();
}

Findings Pipeline::findings(int slice) const {
  Findings findings{{"split", 1}};
  for (const auto& [stage, index, encoding, part] : replicas_.front().stages) {
    if (encoding != 0 && encoding != slice) continue;
    stage->report(findings);
    if (stage->uses_group()) findings["split"] = group_.size();
  }
  return findings;
}

std::vector<std::any> Pipeline::leave(StagePart part) {
  std::vector<std::any> left;
  for (const auto& built : replicas_.front().stages)
    left.push_back(built.part == part ? built.stage->leave() : std::any());
  return left;
}

void Pipeline::resume(const std::vector<std::any>& left, StagePart part) {
  for (std::size_t index = 0; index < left.size(); ++index) {
    if (const auto& built = replicas_.front().stages[index]; built.part == part)
      built.stage->resume(left[index]);
  }
}

void Pipeline::stamp(std::size_t index) const {
  if (timing_ == Timing::kEachStep) stream_.stamp(stamps_ns_.data() + index);
}

}  // namespace tactus::protocols
