// Keeps a CT's pose up to date from a scan's newest frames, and tells each image how far it may trust that.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "kernels/array_view.hpp"
#include "kernels/buffer.hpp"
#include "protocols/pipeline/background_work.hpp"
#include "protocols/stages/overlay/overlay_scene.hpp"
#include "protocols/stages/overlay/tracking_job.hpp"

namespace tactus::protocols {

/// When a frame was taken.
struct FrameMoment {
  double time_ms = 0;  ///< on the detector's clock
  sched::Time started = {};
};

/// Where a plane's newest view comes down from the device.
struct ViewSlot {
  ViewSlot(Stream& stream, Extent size)
      : matrix(size), pixels(stream, size.area()), arrived(stream.create_fence()) {}

  Extent matrix;
  HostBuffer<float> pixels;
  std::unique_ptr<Fence> arrived;
  ViewGeometry geometry;
  FrameMoment moment;
  enum class State { kFree, kOffered, kBeingRead } state = State::kFree;
};

/// The pose moves the CT into coordinates that are fixed to the table, so neither the C-arm nor the table
/// changes it. They are those of the C-arm in the first frame.
class PoseFollower final : public BackgroundWork {
 public:
  /// What an image is drawn by.
  struct Aim {
    std::optional<ViewGeometry> view;  ///< is that of the whole frame, if it is known
    Transform pose = kIdentity;
    io::OverlayPose told;
    FrameMoment moment;
    std::string reason;  ///< says why the overlay is hidden, if that is known
  };

  PoseFollower(std::shared_ptr<const OverlayScene> scene, Volume ct_hu);
  ~PoseFollower() override { cancel(); }

  std::shared_ptr<BackgroundWork> stand_in() const override;
  void schedule(sched::Scheduler& scheduler, int device, bool is_live) override;
  void before_image(const io::FrameLabel& label, Stream& stream) override;
  void cancel() override { stop_.request_stop(); }
  void end() override;

  const OverlayScene& scene() const { return *scene_; }

  // The thread that starts the frames calls these for each image. Neither waits for the tracker.

  Aim aim(const io::FrameLabel& label);
  /// Queues the download of a view of transmission, which replaces one of that plane that is still waiting.
  void offer(const std::shared_ptr<ViewSlot>& slot, bool is_second_plane, Stream& stream, const float* pixels,
             const ViewGeometry& geometry, const FrameMoment& moment);

 private:
  struct TimedView {
    registration::View view;
    FrameMoment moment;
  };

  /// What the pose was found from.
  struct Basis {
    FrameMoment moment;  ///< is that of the oldest view
    std::vector<Millimetres> sources;
    Millimetres centre;  ///< of what the views showed
    double depth_error_mm;

    /// How much of the depth's error may show in a view from `source`.
    double shown_error_mm(const Millimetres& source) const;
  };

  double ms_between(const FrameMoment& earlier, const FrameMoment& later) const;
  Millimetres follow_table(const io::CarmPosition& position);
  bool has_offer() const;
  /// Returns whether any of the offered views is usable.
  bool take_offers();
  void track_offers();
  void follow();

  const std::shared_ptr<const OverlayScene> scene_;
  bool is_live_ = false;

  // These belong to the thread that starts the frames.
  std::int64_t images_ = 0;
  std::array<bool, 2> has_plane_{};
  std::array<double, 3> first_table_mm_{NAN, NAN, NAN};
  std::array<double, 3> table_shift_mm_{};

  // These belong to the thread that tracks.
  std::mutex job_mutex_;  ///< keeps `end` from the job while a frame waits for that
  TrackingJob job_;
  std::array<std::optional<TimedView>, 2> views_;

  std::mutex mutex_;
  std::condition_variable_any offered_;
  std::array<std::shared_ptr<ViewSlot>, 2> slots_;
  Transform pose_;
  std::optional<Basis> basis_;  ///< is empty until a pose has been trusted
  bool is_lost_ = false;
  std::string reason_;

  std::stop_source stop_;
  std::jthread thread_;
};

}  // namespace tactus::protocols
