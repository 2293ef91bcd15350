// Runs a PoseTracker as background work, one job for each pose, so that other jobs get their turns.
#pragma once

#include <optional>
#include <stop_token>

#include "recon/registration/pose_tracker.hpp"
#include "sched/scheduler.hpp"

namespace tactus::protocols {

/// One thread at a time may use it.
class TrackingJob {
 public:
  TrackingJob(Volume ct_hu, const Transform& start) : ct_hu_(std::move(ct_hu)), start_(start) {}

  void schedule(sched::Scheduler& scheduler, int device);
  /// Without a scheduler, the work is done on this stream.
  void use(Stream& stream) { stream_ = own_stream_ ? own_stream_.get() : &stream; }

  /// Waits for the pose. Returns nothing if these views are passed over, to spare a search that has just
  /// failed. Throws sched::Cancelled on `stop`, and whatever else ends the job.
  std::optional<registration::Result> track(std::span<const registration::View> views,
                                            const std::stop_token& stop);
  /// Frees the device's memory when no frame is due, if such a moment comes soon.
  void release();

 private:
  sched::Job submit(const char* name, const std::function<void(Stream&)>& work, bool is_patient);
  void run(const char* name, const std::function<void(Stream&)>& work, const std::stop_token& stop);
  void set_up(const std::stop_token& stop);

  Volume ct_hu_;  ///< is empty once it is prepared
  Transform start_;
  sched::Scheduler* scheduler_ = nullptr;
  int device_ = 0;
  std::unique_ptr<Stream> own_stream_;
  Stream* stream_ = nullptr;
  std::shared_ptr<const registration::PreparedCt> ct_;
  std::size_t reserved_bytes_ = 0;
  std::shared_ptr<void> reservation_;
  std::optional<registration::PoseTracker> tracker_;
  bool has_pose_ = false;
  int misses_ = 0;  ///< counts the calls since the last trusted pose
};

}  // namespace tactus::protocols
