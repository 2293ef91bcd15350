#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "kernels/runtime/scope_exit.hpp"
#include "protocols/model/live_settings.hpp"
#include "protocols/scan/memory_account.hpp"
#include "protocols/scan/scan_memory.hpp"
#include "sched/frames/frame_queue.hpp"

namespace tactus::protocols {

/// Each frame that is to give an image ends in one of these two.
struct FrameReceiver {
  /// In order, on a thread of the scan's. An exception ends the scan.
  std::function<void(const FrameSlot&, const sched::FrameEnd&)> take_image;
  /// On any thread, while no frame can move: be quick, and do not throw.
  std::function<void(const sched::FrameEnd&)> note_dropped;
};

struct LiveOptions {
  std::string name = "the scan";
  Placement placement = {};
  Timing timing = Timing::kOff;
  int queue_frames = 4;
  bool is_served = false;  ///< whether `upload_early` will be called, and images are wanted on loan
  std::shared_ptr<ScanMemory> memory = {};      ///< of that placement, and no other scan's by now
  std::optional<sched::FrameCosts> costs = {};  ///< of a scan like this one, which save the rehearsal
};

/// A Scan whose frames are deadline tasks, timed by the protocol's settings. One thread brings the frames.
class LiveScan : private sched::FrameWork {
 public:
  LiveScan(sched::Scheduler& scheduler, Protocol protocol, io::ScanDescription description,
           FrameReceiver receiver, const LiveOptions& options = {});
  ~LiveScan() override;

  /// Where to put the next frame. It holds an older one, whose storage can be used again.
  io::Frame& next_frame() { return next_buffer().frame; }
  /// Shows it the readouts so far of the frame that will be next_frame().
  void upload_early(const Kspace& growing) { next_buffer().early.follow(growing); }
  /// Sets everything up for next_frame(), which is the first image, so that this can be on time too. Throws
  /// sched::Refusal. If it is not called, the first image's `push` does it.
  void warm_up();
  /// Hands in next_frame(). Throws what made the scan fail. A frame that `was_held` is never dropped or late.
  void push(sched::Time arrival, bool was_held = false);
  /// They hold from the next `push` on. Throws UsageError, and then nothing has changed.
  void change_settings(const io::mrd::Assignments& changes);
  /// Throws what made the scan fail.
  void check() const { queue_.check(); }
  /// Makes the scan fail, and cancels what is under way. From any thread.
  void abort(const std::exception_ptr& failure);
  /// Returns when every frame has ended. None may follow.
  std::map<io::SeriesKey, Findings> finish();

  bool is_admitted() const { return queue_.is_admitted(); }
  sched::Pace pace() const { return queue_.pace(); }
  const std::optional<sched::FrameCosts>& costs() const { return costs_; }

 private:
  void load(int buffer, std::optional<int> slot) override;
  sched::FrameProfile profile(int slot) const override;
  void start(int slot, sched::Effort effort) override {
    scans_[device_set_of_slot_[slot]].start(slot_at(slot), effort);
  }
  void await(int slot) override { slot_at(slot).await(); }
  void deliver(int slot, const sched::FrameEnd& end) override;
  void note_dropped(const sched::FrameEnd& end) override { receiver_.note_dropped(end); }

  FrameBuffer& next_buffer() { return memory_->buffers[queue_.buffer()]; }
  FrameSlot& slot_at(int slot) { return memory_->device_sets[device_set_of_slot_[slot]].slots[slot]; }
  int device_set_of(const io::Frame& frame);
  void follow_period();
  void seek_admission();
  sched::FrameCosts rehearse(int device_set, const io::Frame& frame);
  void fill_slots(int device_set, int count);
  /// Ahead of its first slice.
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
  std::optional<sched::FrameCosts> costs_;
  bool is_warm_ = false;
  std::map<int, int> device_set_of_slice_;
  std::vector<int> device_set_of_slot_;
  std::shared_ptr<ScanMemory> memory_;
  std::map<int, MemoryAccount> accounts_;       ///< by device
  std::vector<Scan> scans_;                     ///< one at each device set
  ScopeExit<std::function<void()>> tear_down_;  ///< once the feed has ended
  sched::FrameQueue queue_;                     ///< the last member: its threads use all the others
};

}  // namespace tactus::protocols
