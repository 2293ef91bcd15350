#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "protocols/pipeline/image_pool.hpp"
#include "protocols/pipeline/input_buffer.hpp"
#include "protocols/pipeline/stage_chain.hpp"
#include "sched/frames/frame_profile.hpp"
#include "sched/frames/overrun.hpp"

namespace tactus::protocols {

/// What a frame gives for one series.
struct FrameResult {
  io::ImageView image;
  std::vector<FurtherOutput> further;
};

/// The memory of one frame in flight. It grows to fit and is then reused. It is itself the frame's first
/// result, which is the only one unless there are simultaneous slices, or a stage puts out several images.
struct FrameSlot : FrameResult {
  EarlyUpload early;
  HostBuffer<std::byte> upload;  ///< has the rest of the frame
  Buffer<std::byte> uploaded;    ///< is where that waits on the device for its turn
  HostBuffer<std::byte> pixels;  ///< has the images, each behind ImagePool::kHeadroomBytes
  HostBuffer<std::uint64_t> stamps_ns;
  HostBuffer<int> held;
  HostBuffer<RoadmapStatus> roadmap;
  HostBuffer<std::byte> further_bytes;
  std::unique_ptr<Fence> arrived;
  std::unique_ptr<Fence> done;

  // With look-ahead, the work may lack a frame or an image, and the image is that of an earlier frame.
  bool has_input = true;
  std::optional<int> later_frames = 0;  ///< have followed the image's own; empty if there is no image

  // Submission sets these. Read them once `done` has passed.
  std::vector<io::FrameLabel> labels;  ///< of the frame's encodings
  int encodings = 1;                   ///< how many echoes and sets went into each image
  std::vector<FrameResult> later_results;
  std::shared_ptr<const StageFailure> failure;
  std::shared_ptr<const std::vector<std::string>> step_names;  ///< step i ran from stamp i to i + 1
  std::size_t first_step = 0;                                  ///< the steps before this one have not run
  std::shared_ptr<std::byte> loan;  ///< the headroom and the pixels, if a LiveScan's receiver may keep them

  int results() const { return 1 + static_cast<int>(later_results.size()); }
  const FrameResult& result(int index) const { return index == 0 ? *this : later_results[index - 1]; }
  FrameResult& result(int index) { return index == 0 ? *this : later_results[index - 1]; }
  /// Returns the series whose pipeline takes the frame.
  const io::SeriesKey& series() const { return labels.front().series; }

  /// Waits for `done`, and throws if a stage has failed.
  void await() {
    done->wait();
    failure->check();
    image.label.is_held |= *held.data() != 0;  // The input may have been held too.
    image.label.roadmap = *roadmap.data();
  }
};

enum class Timing { kOff, kEachStep };

/// A protocol's stages, built and recorded for one series of frames.
class Pipeline {
 public:
  Pipeline(DeviceGroup& group, const Protocol& protocol, const SeriesStart& start,
           const std::function<std::unique_ptr<InputBuffer>(Stream&)>& create_input_buffer, Timing timing);

  /// Whether `frame` fits the buffers and the calibration.
  bool accepts(const io::Frame& frame) const;
  /// Shows the stages a frame, which may be a dark or a flat.
  void prepare(const io::Frame& frame);
  /// The stages of that part take the changeable settings of `tuned` from their next frame on.
  void retune(std::shared_ptr<const Protocol> tuned, StagePart part);
  /// Returns null while the part has the protocol's own settings.
  const std::shared_ptr<const Protocol>& tuning(StagePart part) const {
    return part == StagePart::kCurrent ? tuned_ : delayed_tuned_;
  }
  /// Copies `frame` into the slot. `early`, which may be null, is exchanged for an empty one.
  void pack(const io::Frame& frame, EarlyUpload* early, Stream& uploads, FrameSlot& slot) const;
  /// Makes the slot give the images of the frame with the slot's `labels`, which `later_frames` will have
  /// followed. After `pack`, it gives those of the packed frame.
  void pack_images(int later_frames, FrameSlot& slot) const;
  /// Starts a packed frame's upload, work and download. While earlier frames are at work, the upload overlaps
  /// them on `uploads`. If a GPU's stream is in pieces, the work is put on it without the recording.
  void start(Stream& uploads, FrameSlot& slot, sched::Effort effort = sched::Effort::kFull);
  /// Whether a cut frame is any different: only if a stage iterates, and the protocol may drop.
  bool can_cut() const { return can_cut_; }
  /// Whether `prepare` will have nothing to make or record for a further image.
  bool is_settled() const { return follows_image_ && (!can_cut_ || cut_recording_); }
  /// Tells the scheduler what to expect of the next frame.
  sched::FrameProfile profile() const;

  // These wait for the device.

  std::optional<io::Frame> last_frame() const { return input_buffer().last_frame(); }
  /// A simultaneous slice after the first adds its own stages' findings to those of the first.
  Findings findings(int slice = 0) const;
  /// Returns the state of each stage of that part; see Stage::leave.
  std::vector<std::any> leave(StagePart part);
  void resume(const std::vector<std::any>& left, StagePart part);

 private:
  /// The stages on one device.
  struct Replica : StageChain {
    std::unique_ptr<InputBuffer> input_buffer;
  };

  const InputBuffer& input_buffer() const { return *replicas_.front().input_buffer; }
  const std::vector<StageChain::Output>& outputs() const { return replicas_.front().outputs; }
  /// All of a frame's images are like this one.
  const OutputImage& output() const { return outputs().front().image; }
  std::byte* pixels_in(const FrameSlot& slot, int index) const;
  void record();
  void record_delayed();
  void plan_exchanges();
  void enqueue_steps(StagePart part, sched::Effort effort, bool gives_way = false);
  void run(StagePart part, sched::Effort effort, Recording& recording);
  void run_delayed(int later_frames);
  void upload(Stream& uploads, FrameSlot& slot) const;
  void upload_bands(const FrameSlot& slot) const;
  void download_bands(const FrameSlot& slot, int index) const;
  void stamp(std::size_t index) const;

  DeviceGroup& group_;
  Stream& stream_;  ///< belongs to the group's first device
  Timing timing_;
  Extent input_matrix_;
  bool looks_ahead_;
  bool joins_encodings_;
  std::shared_ptr<StageFailure> failure_ = std::make_shared<StageFailure>();
  std::vector<Replica> replicas_;
  std::vector<BandExchange> exchanges_;  ///< one runs before each step, if there are several replicas
  std::shared_ptr<std::vector<std::string>> step_names_;
  Buffer<std::uint64_t> stamps_ns_;
  bool can_cut_ = false;
  std::unique_ptr<Recording> recording_;
  std::unique_ptr<Recording> cut_recording_;
  std::unique_ptr<Recording> delayed_recording_;  ///< is null unless delayed stages have work
  std::shared_ptr<const Protocol> tuned_;
  std::shared_ptr<const Protocol> delayed_tuned_;
  bool is_newly_recorded_ = false;
  std::int64_t frames_since_recording_ = 0;
  bool follows_image_ = false;
  bool has_images_ = false;
  bool begins_with_flats_ = false;
};

}  // namespace tactus::protocols
