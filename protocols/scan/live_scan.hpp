#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <vector>

#include "kernels/runtime/scope_exit.hpp"
#include "protocols/model/live_settings.hpp"
#include "protocols/scan/free_list.hpp"
#include "protocols/scan/memory_account.hpp"
#include "protocols/scan/pending_images.hpp"
#include "protocols/scan/scan_memory.hpp"
#include "sched/frames/frame_queue.hpp"

namespace tactus::protocols {

/// Each frame that is to give an image ends in one of these two.
struct FrameReceiver {
  /// It is called in the order of arrival, on a thread of the scan's. An exception ends the scan.
  std::function<void(const FrameSlot&, const sched::FrameEnd&)> take_image =
      [](const FrameSlot& /*slot*/, const sched::FrameEnd& /*end*/) {};
  sched::NoteDropped note_dropped = [](const sched::FrameEnd& /*end*/) {};
  /// With look-ahead, it is told each change in the number of frames that only wait for later ones. It is
  /// called on any of the scan's threads.
  std::function<void(int change)> note_pending = [](int /*change*/) {};
};

struct LiveOptions {
  std::string name = "the scan";
  Placement placement = {};
  Timing timing = Timing::kOff;
  int queue_frames = 4;
  bool is_served = false;  ///< whether `upload_early` will be called, and images are wanted on loan
  bool is_job = false;     ///< whether the frames are background work; they should be `unpaced`
  std::shared_ptr<ScanMemory> memory = {};  ///< of that placement, and no other scan's by now
  std::stop_token stop = {};                ///< makes the scan fail with sched::Cancelled
};

/// Returns the protocol so that it neither cuts, drops nor holds an image.
Protocol unpaced(Protocol protocol);

/// A Scan whose frames are tasks of a scheduler, timed by the protocol's settings. One thread brings the
/// frames.
class LiveScan {
 public:
  LiveScan(sched::Scheduler& scheduler, Protocol protocol, io::ScanDescription description,
           FrameReceiver receiver, const LiveOptions& options = {});
  ~LiveScan();

  /// The next frame goes here. It holds an older one, whose storage can be used again.
  io::Frame& next_frame() { return next_buffer().frame; }
  /// Starts to upload the readouts so far of the frame that will be next_frame().
  void upload_early(const Kspace& growing) { next_buffer().early.follow(growing); }
  /// Sets everything up for next_frame(), which is the first image, so that this can be on time too. Throws
  /// sched::Refusal. The first image's `push` calls it too, and only the first call counts.
  void warm_up();
  /// Hands in next_frame(). Throws what made the scan fail. A frame that `was_held` is never dropped or late.
  void push(sched::Time arrival, bool was_held = false);
  /// The changes hold from the next `push` on. Throws UsageError, and then nothing has changed.
  void change_settings(const io::mrd::Assignments& changes);
  /// Throws what made the scan fail.
  void check() const { queue_.check(); }
  /// Makes the scan fail, and cancels what is under way. Any thread may call it.
  void abort(const std::exception_ptr& failure);
  /// Returns when every frame has ended, also those that have waited for later ones. None may follow.
  std::map<io::SeriesKey, Findings> finish();

  bool is_admitted() const { return queue_.is_admitted(); }
  sched::Pace pace() const { return queue_.pace(); }
  const Protocol& protocol() const { return protocol_; }

 private:
  class Frame;

  sched::FrameQueueOptions with_lookahead(sched::FrameQueueOptions options);
  FrameBuffer& next_buffer();
  int device_set_of(const io::Frame& frame);
  void follow_period();
  void seek_admission();
  sched::FrameCosts rehearse(int device_set, const io::Frame& frame);
  void fill_slots(int device_set, int count);
  /// Allocates and loads code ahead of the first slice of the device set.
  void prepare_device_set(int device_set, int slots);
  void tear_down(sched::Scheduler& scheduler) noexcept;
  void set_up(int device_set, const std::function<void()>& work);

  Protocol protocol_;
  LiveSettings live_settings_;
  std::shared_ptr<const Protocol> tuned_;  ///< null while nothing has changed
  io::ScanDescription description_;
  FrameReceiver receiver_;
  Timing timing_;
  Placement placement_;
  sched::FrameQueueOptions queue_options_;
  int essential_frames_left_;
  bool is_served_;
  bool is_warm_ = false;
  std::map<int, int> device_set_of_slice_;
  std::shared_ptr<ScanMemory> memory_;
  FreeList<FrameBuffer> free_buffers_;
  FreeList<FrameBuffer>::Taken next_buffer_;
  std::deque<FreeList<FrameSlot>> free_slots_;  ///< for each device set
  std::map<int, MemoryAccount> accounts_;       ///< by device
  std::vector<Scan> scans_;                     ///< for each device set
  ScopeExit<std::function<void()>> tear_down_;  ///< runs once the queue has ended
  std::optional<PendingImages> pending_;        ///< is set if the protocol looks ahead
  sched::FrameQueue queue_;                     ///< its threads use all members above
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace tactus::protocols
