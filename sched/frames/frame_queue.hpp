// Takes a scan's frames through the scheduler, and accounts for each:
//
//   push ──waiting frames──▶ load, start ──started frames──▶ deliver
//   the caller's thread      a thread of its own             another
//
// If the scan looks ahead, a started frame is pending until later work gives its image. Images still come in
// the order of their frames.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "sched/frames/device_set.hpp"
#include "sched/frames/frame_end.hpp"
#include "sched/frames/frame_profile.hpp"
#include "sched/frames/pace.hpp"

namespace tactus::sched {

/// Tells what some work does for the pending frames.
struct ImageRelease {
  /// It is set if the work gives the oldest one's image, which has had so many later frames.
  std::optional<int> later_frames = 0;
  int further_images = 0;  ///< are due after it, before the next frame
};

/// One frame on its way through a FrameQueue. The queue destroys it when it has ended.
class QueuedFrame {
 public:
  virtual ~QueuedFrame() = default;
  /// Does the host's part of the work. Whatever goes beyond the routine of each frame belongs into
  /// FrameQueue::run_as_set_up. A frame that gives no image ends here.
  virtual void load() = 0;
  virtual FrameProfile profile() const { return {}; }
  /// Is asked after `load`, if the scan looks ahead.
  virtual ImageRelease release() const { return {}; }
  /// Puts the work on the streams of the frame's device set.
  virtual void start(Effort effort) = 0;
  /// Returns when that work is done.
  virtual void await() = 0;
  /// Frames are delivered in the order of their arrival.
  virtual void deliver(const FrameEnd& end) = 0;
};

/// It is called on any of the three threads with the queue locked, so it must be quick and must not throw.
using NoteDropped = std::function<void(const FrameEnd&)>;

enum class FrameRole {
  kOrdinary,
  kEssential,    ///< later images depend on it, so it is never dropped for its timing
  kHeld,         ///< its source kept it back, so it has no deadline and tells no pace
  kCalibration,  ///< like an essential one, such as a dark, but without an image and an end
};

struct FrameQueueOptions {
  std::string name = "scan";  ///< under which its costs are kept: scans that run at once need different ones
  Overrun overrun = Overrun::kWait;
  std::optional<Duration> period = {};  ///< only a scan that states it can be refused
  std::optional<Duration> deadline = {};
  std::optional<Duration> delay = {};  ///< an image that is ready sooner after its frame's arrival is held
  int most_waiting = 4;
  int most_started = 4;
  /// Whether `push` itself starts a fresh frame that nothing is ahead of, which saves waking a thread. This
  /// suits devices that work on their own.
  bool starts_at_once = false;
  bool is_job = false;         ///< whether the frames are background work, which all other frames preempt
  int device_set_spacing = 1;  ///< a device set gets at most every so many of the frames
  /// It is set if the scan looks ahead. It returns work that only gives the oldest pending frame's image.
  std::function<std::unique_ptr<QueuedFrame>(int device_set)> oldest_image = {};
  int burst = 1;  ///< so many frames arrive at once, as the slices of a volume do
};

/// A stand-in for a scan's frame, which can run many times and leaves the scan as it is.
struct Rehearsal {
  int device_set;
  std::function<void(Effort)> start;
  bool can_cut;
  Duration load_time;  ///< the host's part of a frame
  FrameProfile profile = {};
};

/// What a rehearsal has measured.
struct FrameCosts {
  Duration full;
  std::optional<Duration> cut;
  Duration load_time;
  Duration in_pieces{};  ///< of a full frame, where that differs
};

class FrameQueue {
 public:
  FrameQueue(Scheduler& scheduler, std::vector<DeviceSet> device_sets, FrameQueueOptions options,
             NoteDropped note_dropped);
  /// Drops the frames that have not started.
  ~FrameQueue();

  // These two throw Refusal. Call them while no frame is under way.
  FrameCosts measure(const Rehearsal& rehearsal);
  /// Asks for admission, as soon as the period is known.
  void expect_costs(const FrameCosts& costs);

  /// Runs work on a device set's streams within the schedule; see SetUp. Call it from QueuedFrame::load, or
  /// while no frame is under way.
  void run_as_set_up(int device_set, const std::function<void()>& work, bool needs_pieces = false);

  /// Gives a scan that states no period one, in place of that of its first arrivals. A later call corrects
  /// it.
  void expect_period(Duration period);

  // The one thread that brings frames calls these. They throw what made the scan fail.

  void push(std::unique_ptr<QueuedFrame> frame, Time arrival, FrameRole role = FrameRole::kOrdinary,
            int device_set = 0);
  /// Returns when every frame so far has ended. Pending frames wait for no further ones.
  void flush();
  void check() const;

  /// Makes the scan fail, and cancels what is under way. Any thread may call it.
  void abort(const std::exception_ptr& failure);

  /// Whether its deadlines are promised.
  bool is_admitted() const;
  Pace pace() const;

 private:
  struct Waiting {
    std::unique_ptr<QueuedFrame> work;
    FrameRole role;
    int device_set;
    std::optional<FrameEnd> image;
    bool has_input = true;  ///< if not, `image` tells what has released the oldest pending frame
  };
  struct Pending {
    FrameEnd end;
    int device_set;
  };
  struct Started {
    std::unique_ptr<QueuedFrame> work;
    FrameEnd image;
    std::vector<Job> jobs;  ///< one on each device of its device set; the first device's comes last
    std::uint64_t newest_number = image.number;  ///< of the latest frame that the work needs
    bool gives_image = true;
  };

  TaskGraph graph_on(const DeviceStream& device_stream, Effort effort) const;
  std::vector<TaskGraph> graphs_of(int device_set, const std::function<void()>& start, Effort effort) const;
  Duration time_runs(const Rehearsal& rehearsal, Effort effort, const FrameProfile& profile);
  /// Whether the scan can be expected to catch up, if it keeps this frame too.
  bool can_catch_up(Time arrival) const;
  void seek_admission();
  bool make_room(FrameRole for_role);
  void drop(FrameEnd image, DropCause cause);
  void refuse_frames(const std::exception_ptr& failure);
  void release_pending(Time time);
  void end_scan(const std::exception_ptr& failure);

  void start_frames();
  void start_oldest(std::unique_lock<std::mutex>& lock);
  std::optional<Effort> choose_effort(const Waiting& frame) const;
  void start(Waiting frame, std::unique_lock<std::mutex>& lock);
  /// Makes the frame pending, and gives its work the end of the frame whose image it has.
  void look_ahead(const Waiting& frame, Started& work);
  void deliver_images();
  void deliver(Started& frame, std::unique_lock<std::mutex>& lock);

  Scheduler& scheduler_;
  const std::vector<DeviceSet> device_sets_;
  const FrameQueueOptions options_;
  const NoteDropped note_dropped_;

  mutable std::mutex mutex_;
  Pace pace_;
  std::optional<FrameCosts> costs_;        ///< from warm-up
  std::optional<Duration> sought_period_;  ///< for which admission has been sought
  double cut_work_ = 1;                    ///< the cost of a cut frame, in full ones
  Reservations reservations_;
  std::uint64_t images_ = 0;
  Time first_arrival_;
  std::optional<Duration> first_latency_;
  std::optional<FrameEnd> last_delivered_;
  bool is_catching_up_ = true;  ///< with the frames that came while it was set up and started cold
  std::deque<Waiting> waiting_;
  std::deque<Started> started_;
  std::deque<Pending> pending_;
  int due_images_ = 0;  ///< so many of the oldest pending frames wait no longer
  FrameEnd releaser_;   ///< times their images
  bool is_starting_ = false;
  bool has_failed_to_deliver_ = false;
  std::exception_ptr failure_;
  std::stop_source ending_;
  std::condition_variable may_push_;
  std::condition_variable may_start_;
  std::condition_variable may_deliver_;
  std::thread starter_;
  std::thread deliverer_;
};

}  // namespace tactus::sched
