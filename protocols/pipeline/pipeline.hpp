#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "protocols/pipeline/image_pool.hpp"
#include "protocols/pipeline/input_buffer.hpp"
#include "protocols/pipeline/stage_chain.hpp"
#include "sched/frames/frame_profile.hpp"
#include "sched/frames/overrun.hpp"

namespace tactus::protocols {

/// The memory of one frame in flight. It grows to fit and is then reused.
struct FrameSlot {
  EarlyUpload early;
  HostBuffer<std::byte> upload;  ///< the rest of the frame
  Buffer<std::byte> uploaded;    ///< where it waits on the device for its turn
  HostBuffer<std::byte> pixels;  ///< behind ImagePool::kHeadroomBytes
  HostBuffer<std::uint64_t> stamps_ns;
  HostBuffer<int> held;
  HostBuffer<std::byte> further_bytes;
  std::unique_ptr<Fence> arrived;
  std::unique_ptr<Fence> done;

  // Set by submission, and to be read once `done` has passed.
  io::ImageView image;
  int encodings = 1;  ///< that went into the image
  std::vector<FurtherOutput> further;
  std::shared_ptr<const StageFailure> failure;
  std::shared_ptr<const std::vector<std::string>> step_names;  ///< step i ran from stamp i to i + 1
  std::shared_ptr<std::byte> loan;  ///< the headroom and the pixels, if a LiveScan's receiver may keep them

  /// Waits for `done`, and throws if a stage has failed.
  void await() {
    done->wait();
    failure->check();
    image.label.is_held |= *held.data() != 0;  // The input may have been held too.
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
  /// Takes the changeable settings of `protocol` from the next frame on.
  void retune(const Protocol& protocol);
  /// `frame` is free again on return. `early`, which may be null, is exchanged for an empty one.
  void pack(const io::Frame& frame, EarlyUpload* early, Stream& uploads, FrameSlot& slot) const;
  /// Starts a packed frame's upload, work and download. While earlier frames are at work, the upload overlaps
  /// them on `uploads`. If a GPU's stream is in pieces, the work is put on it without the recording.
  void start(Stream& uploads, FrameSlot& slot, sched::Effort effort = sched::Effort::kFull);
  /// Whether a cut frame is any different: only if a stage iterates, and the protocol may drop.
  bool can_cut() const { return can_cut_; }
  /// Whether `prepare` will have nothing to make or record for a further image.
  bool is_settled() const { return follows_image_ && (!can_cut_ || cut_recording_); }
  /// Of the next frame.
  sched::FrameProfile profile() const;

  // These wait for the device.

  std::optional<io::Frame> last_frame() const { return input_buffer().last_frame(); }
  Findings findings() const;
  /// Of each stage; see Stage::leave.
  std::vector<std::any> leave();
  void resume(const std::vector<std::any>& left);

 private:
  /// The stages on one device.
  struct Replica : StageChain {
    std::unique_ptr<InputBuffer> input_buffer;
  };

  const InputBuffer& input_buffer() const { return *replicas_.front().input_buffer; }
  const OutputImage& output() const { return replicas_.front().output; }
  void record();
  void plan_exchanges();
  std::unique_ptr<Recording> record(sched::Effort effort);
  void enqueue_steps(sched::Effort effort, bool gives_way);
  void upload(Stream& uploads, FrameSlot& slot) const;
  void upload_bands(const FrameSlot& slot) const;
  void download_bands(const FrameSlot& slot) const;
  void stamp(std::size_t index) const;

  DeviceGroup& group_;
  Stream& stream_;  ///< of its first device
  Timing timing_;
  int input_rows_;
  std::shared_ptr<StageFailure> failure_ = std::make_shared<StageFailure>();
  std::vector<Replica> replicas_;
  std::vector<BandExchange> exchanges_;  ///< before each step, if there are several replicas
  std::shared_ptr<std::vector<std::string>> step_names_;
  Buffer<std::uint64_t> stamps_ns_;
  bool can_cut_ = false;
  std::unique_ptr<Recording> recording_;
  std::unique_ptr<Recording> cut_recording_;
  bool is_newly_recorded_ = false;
  std::int64_t frames_since_recording_ = 0;
  bool follows_image_ = false;
  bool has_images_ = false;
  bool begins_with_flats_ = false;
};

}  // namespace tactus::protocols
