#include "protocols/pipeline/pipeline.hpp"

#include <algorithm>
#include <limits>
#include <utility>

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

/// The first byte of a device's rows of an image, and how many they have.
std::pair<std::size_t, std::size_t> band_of(std::size_t bytes, int rows, int rank, int devices) {
  const Range band = share_of(rows, rank, devices);
  return {bytes / rows * band.begin, bytes / rows * band.size()};
}

std::byte* pixels_of(const FrameSlot& slot) { return slot.pixels.data() + ImagePool::kHeadroomBytes; }

}  // namespace

Pipeline::Pipeline(DeviceGroup& group, const Protocol& protocol, const SeriesStart& start,
                   const std::function<std::unique_ptr<InputBuffer>(Stream&)>& create_input_buffer,
                   Timing timing)
    : group_(group),
      stream_(group.stream(0)),
      timing_(timing),
      input_rows_(start.scan.matrix_y),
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
             std::any_of(steps.begin(), steps.end(),
                         [](const StageStep& step) { return step.enqueue_cut != nullptr; });
  if (timing_ == Timing::kEachStep) {
    step_names_->emplace_back("upload");
    for (const StageStep& step : steps) step_names_->push_back(step.name);
    step_names_->emplace_back("download");
    stamps_ns_ = Buffer<std::uint64_t>(stream_, step_names_->size() + 1);
  }
  record();
}

void Pipeline::record() {
  if (replicas_.size() > 1) plan_exchanges();
  recording_ = record(sched::Effort::kFull);
  is_newly_recorded_ = true;
  frames_since_recording_ = 0;
  cut_recording_ = nullptr;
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

std::unique_ptr<Recording> Pipeline::record(sched::Effort effort) {
  return group_.record([&] { enqueue_steps(effort, false); });
}

void Pipeline::enqueue_steps(sched::Effort effort, bool gives_way) {
  stamp(1);
  for (std::size_t index = 0; index < replicas_.front().steps.size(); ++index) {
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
  return {.worst_case_ratio = frames_since_recording_ < kUnknownFrames
                                  ? std::numeric_limits<double>::infinity()
                                  : recording_->worst_case_ratio(),
          .needs_pieces = calls_host || recording_->is_huge()};
}

bool Pipeline::accepts(const io::Frame& frame) const {
  const auto& stages = replicas_.front().stages;
  return input_buffer().accepts(frame) && std::all_of(stages.begin(), stages.end(), [&](const auto& built) {
           return built.stage->accepts(frame);
         });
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
    cut_recording_ = record(sched::Effort::kCut);
}

void Pipeline::retune(const Protocol& protocol) {
  for (const Replica& replica : replicas_) {
    for (const auto& built : replica.stages) built.stage->retune(protocol.stages[built.index].settings);
  }
  record();
}

void Pipeline::pack(const io::Frame& frame, EarlyUpload* early, Stream& uploads, FrameSlot& slot) const {
  grow(slot.upload, stream_, input_buffer().memory().size());
  grow(slot.pixels, stream_, ImagePool::kHeadroomBytes + output().bytes());
  grow(slot.stamps_ns, stream_, stamps_ns_.size());
  grow(slot.held, stream_, 1);
  grow(slot.further_bytes, stream_, replicas_.front().further.bytes());
  replicas_.front().further.lay_out(slot.further_bytes.data(), slot.further);
  slot.failure = failure_;
  *slot.held.data() = 0;
  if (stream_.device().is_gpu() && replicas_.size() == 1)
    grow(slot.uploaded, uploads, input_buffer().memory().size());
  if (!slot.arrived) slot.arrived = uploads.create_fence();
  if (!slot.done) slot.done = stream_.create_fence();
  slot.early.clear();
  if (early != nullptr) std::swap(slot.early, *early);
  input_buffer().pack(frame, slot.early, slot.upload.data());

  slot.step_names = step_names_;
  const auto* readouts = std::get_if<io::KspaceFrame>(&frame);
  slot.encodings = readouts != nullptr ? readouts->encodings() : 1;
  slot.image = {
      io::label_of(frame),       output().matrix.width, output().matrix.height, output().kind, {}, {},
      output().pixel_spacing_mm, output().derivation};
  slot.image.derivation.meaning.is_transmission |=
      begins_with_flats_ && output().kind == io::ImageKind::kTransmission;
  if (output().kind == io::ImageKind::kDisplay) {
    slot.image.greys = values_of<std::uint16_t>(pixels_of(slot), output().bytes());
  } else {
    slot.image.pixels = values_of<float>(pixels_of(slot), output().bytes());
  }
}

void Pipeline::start(Stream& uploads, FrameSlot& slot, sched::Effort effort) {
  replicas_.size() == 1 ? upload(uploads, slot) : upload_bands(slot);
  if (!cut_recording_) effort = sched::Effort::kFull;
  if (stream_.device().is_gpu() && group_.is_in_pieces()) {
    group_.barrier();
    enqueue_steps(effort, true);
    group_.barrier();
  } else {
    (effort == sched::Effort::kCut ? cut_recording_ : recording_)->replay();
  }
  ++frames_since_recording_;
  download_bands(slot);
  for (const ByteCopy& copy : replicas_.front().further.downloads(slot.further))
    stream_.copy(copy.to, copy.from, copy.bytes);
  stamp(step_names_->size());
  stream_.copy(slot.stamps_ns.data(), stamps_ns_.data(), stamps_ns_.bytes());
  if (output().is_held != nullptr) stream_.copy(slot.held.data(), output().is_held, sizeof(int));
  slot.done->place();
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
    const auto [first, bytes] = band_of(memory.bytes(), input_rows_, rank, group_.size());
    const Transfer band{rank, memory.data() + first, kHost, slot.upload.data() + first, bytes};
    transfer(group_, {&band, 1});
  }
}

void Pipeline::download_bands(const FrameSlot& slot) const {
  const int replicas = static_cast<int>(replicas_.size());
  for (int rank = 0; rank < replicas; ++rank) {
    const OutputImage& image = replicas_[rank].output;
    const auto [first, bytes] = band_of(image.bytes(), image.matrix.height, rank, replicas);
    const Transfer band{kHost, pixels_of(slot) + first, rank,
                        static_cast<const std::byte*>(image.pixels) + first, bytes};
    transfer(group_, {&band, 1});
  }
  if (replicas > 1) group_.join();
}

Findings Pipeline::findings() const {
  Findings findings{{"split", 1}};
  for (const auto& [stage, index, encoding] : replicas_.front().stages) {
    if (encoding > 0) continue;
    stage->report(findings);
    if (stage->uses_group()) findings["split"] = group_.size();
  }
  return findings;
}

std::vector<std::any> Pipeline::leave() {
  std::vector<std::any> left;
  for (const auto& built : replicas_.front().stages) left.push_back(built.stage->leave());
  return left;
}

void Pipeline::resume(const std::vector<std::any>& left) {
  for (std::size_t index = 0; index < left.size(); ++index)
    replicas_.front().stages[index].stage->resume(left[index]);
}

void Pipeline::stamp(std::size_t index) const {
  if (timing_ == Timing::kEachStep) stream_.stamp(stamps_ns_.data() + index);
}

}  // namespace tactus::protocols
