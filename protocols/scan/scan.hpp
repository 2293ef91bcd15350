#pragma once

#include <functional>
#include <map>
#include <memory>

#include "protocols/pipeline/pipeline.hpp"

namespace tactus::protocols {

/// Builds the stages and runs nothing. Throws what does not fit the scan. The CPU can do that for kernels
/// too.
void try_set_up(Stream& stream, const Protocol& protocol, const io::ScanDescription& scan,
                const io::Frame& frame);

/// Returns how many slices the header announces, if those that are excited together count as one.
int separate_slices(const io::ScanDescription& scan);

/// Returns what Scan::series_count will come to by the header, if so many scans share the slices.
std::int64_t announced_series(const Protocol& protocol, const io::ScanDescription& scan, int device_sets);

/// Runs the part of a frame's loading that allocates, plans or records.
using SetUpRunner = std::function<void(const std::function<void()>& work)>;

/// The buffer has room for `before` too.
std::unique_ptr<InputBuffer> create_input_buffer(Stream& stream, const io::ScanDescription& scan,
                                                 const io::Frame& frame,
                                                 const std::optional<io::Frame>& before = {});

/// What is kept of a frame until its image comes out, if the protocol looks ahead.
struct PendingImage {
  std::shared_ptr<Pipeline> pipeline;
  std::shared_ptr<const Protocol> tuned;  ///< has the settings that held for the frame, or is null
  std::vector<io::FrameLabel> labels;     ///< of its encodings
  int later_frames = 0;                   ///< have followed it in its pipeline

  const io::SeriesKey& series() const { return labels.front().series; }
};

/// Turns a scan's frames into images. Each plane of a slice has a calibration, which its echoes and sets
/// share. Each of those has a pipeline and state of its own, unless the protocol takes them together.
/// Simultaneous slices are one plane, and have one pipeline, under the first of them.
class Scan {
 public:
  /// Throws UsageError if the protocol is for another kind of scan or device.
  Scan(std::shared_ptr<DeviceGroup> group, Protocol protocol, io::ScanDescription description,
       Timing timing = Timing::kOff, std::shared_ptr<Stream> uploads = {},
       std::optional<BackgroundWorks> background = {});
  Scan(Stream& stream, Protocol protocol, io::ScanDescription description, Timing timing = Timing::kOff)
      : Scan(std::make_shared<DeviceGroup>(stream), std::move(protocol), std::move(description), timing) {}

  /// Starts a frame. Its image is in `slot` once `slot.done` has passed. A slot serves one group and
  /// `uploads`. Darks, flats and masks give no image: they return false and leave the slot alone.
  bool submit(const io::Frame& frame, FrameSlot& slot);
  /// Does the host's part of `submit`. `frame` is free again on return. Until it is started, it may be loaded
  /// again, and the calibration then does not follow it again.
  bool load(const io::Frame& frame, FrameSlot& slot, EarlyUpload* early = nullptr,
            const SetUpRunner& run_set_up = {});
  /// Does the device's part. A finished slot can be started once more, straight from its page-locked memory.
  void start(FrameSlot& slot, sched::Effort effort = sched::Effort::kFull);

  // With look-ahead, `submit` and `load` give a frame's own image at once, which has then had no later
  // frames. To let images wait, use these in place of `load`, as PendingImages does.

  /// Loads a frame, and leaves the delayed stages as they are.
  bool load_input(const io::Frame& frame, FrameSlot& slot, EarlyUpload* early, const SetUpRunner& run_set_up);
  /// Describes the frame that has just been loaded into the slot.
  PendingImage pending_image(const FrameSlot& slot) const;
  /// Makes the slot give that image. If the slot has a frame, it has to be of the same pipeline.
  void load_image(const PendingImage& image, FrameSlot& slot, const SetUpRunner& run_set_up);
  /// Whether later frames of the series may still go to that pipeline.
  bool keeps(const Pipeline& pipeline, const io::SeriesKey& series) const;

  /// Returns a scan for a rehearsal. That has states of its own, and shares the host stages' processes, which
  /// it warms.
  Scan stand_in() const;
  /// A set-up would start their processes too, but they would inherit its low priority.
  void start_host_stages();
  /// Call it after the last frame. It unloads the host stages, and throws if one fails in that.
  void close() { hosts_->close(); }
  bool has_host_stages() const { return !hosts_->empty(); }
  /// Any thread may call it. A host stage that does not return soon is ended, whatever its time limit.
  void cancel();

  // These pass the call to each BackgroundWork. `submit` calls `before_frame` itself.
  void schedule_background(sched::Scheduler& scheduler, int device);
  void before_frame(const io::Frame& frame);
  void end_background();

  /// `tuned` comes from a LiveSettings of the scan's protocol. It holds from the next frame that is loaded.
  void retune(std::shared_ptr<const Protocol> tuned) { tuned_ = std::move(tuned); }

  /// The slot has to be loaded.
  sched::FrameProfile profile(const FrameSlot& slot) const {
    return series_.at(slot.series()).pipeline_for(slot).profile();
  }
  /// How many series have been set up.
  int series_count() const;
  bool can_cut() const;
  /// Waits for the device, and returns the findings of the latest plane of each series.
  std::map<io::SeriesKey, Findings> findings() const;

 private:
  /// The pipeline of one series in one plane.
  struct PlanePipeline {
    std::shared_ptr<Pipeline> pipeline;
    bool has_signal = true;  ///< false if it was built for frames of noise

    bool fits(const io::Frame& frame) const { return pipeline && has_signal && pipeline->accepts(frame); }
  };
  struct Plane {
    std::uint64_t serial = 0;
    PlaneCalibration calibration;
    std::map<io::SeriesKey, PlanePipeline> pipelines = {};
  };
  struct Series {
    int plane = 0;                       ///< the index of that of its latest frame
    std::shared_ptr<Pipeline> pipeline;  ///< of that frame
    bool is_waiting = false;             ///< whether that frame has yet to be started
    int frames = 0;
    int setups = 0;
    std::vector<io::SeriesKey> slices;  ///< has its own key, and those of the slices that are excited with it
    std::shared_ptr<Pipeline> image_pipeline;  ///< of its latest image, if the protocol looks ahead

    Pipeline& pipeline_for(const FrameSlot& slot) const {
      return slot.has_input ? *pipeline : *image_pipeline;
    }
  };

  /// Begins the frame's plane, or lets its calibration follow the frame.
  Plane& follow_plane(const io::Frame& frame);
  bool has_plane_of(const io::Frame& frame) const;
  bool is_routine(const Plane& plane, const io::Frame& frame) const;
  void load_into(Plane& plane, const io::Frame& frame, FrameSlot& slot, EarlyUpload* early);
  void set_up(Plane& plane, const io::Frame& frame, FrameSlot& slot);

  std::shared_ptr<DeviceGroup> group_;
  std::shared_ptr<Stream> uploads_;
  Protocol protocol_;
  bool looks_ahead_ = protocol_.lookahead_frames() > 0;
  std::shared_ptr<const Protocol> tuned_;  ///< null while nothing has changed
  io::ScanDescription description_;
  Timing timing_;
  std::shared_ptr<HostProcesses> hosts_ = std::make_shared<HostProcesses>();
  BackgroundWorks background_;
  std::map<std::pair<int, int>, Plane> planes_;  ///< by slice and the plane's index
  std::map<io::SeriesKey, Series> series_;
  FrameSlot mask_slot_;
};

}  // namespace tactus::protocols
