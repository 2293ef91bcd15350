#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "sched/scheduler.hpp"
#include "tools/service/jobs/stored_job.hpp"

namespace tactus::service {

/// Runs jobs in their order, a few at a time, so that only a few have their inputs in memory.
class JobQueue {
 public:
  /// `tidy` is called after each job, and every minute. Once a device has failed, jobs wait for the restart.
  JobQueue(sched::Scheduler& scheduler, std::function<void()> tidy, TakeResult take_result,
           HasFailedDevice has_failed_device);
  /// Stops the running jobs, which are then waiting again.
  ~JobQueue();

  void add(std::shared_ptr<StoredJob> job);
  /// Lets go of the cancelled jobs that wait.
  void wake();

 private:
  struct Entry {
    std::shared_ptr<StoredJob> job;
    bool follows = false;
    bool holds_up_scan = false;
    bool has_crashed = false;
    bool is_over = false;
    std::jthread thread = {};
  };

  void keep(const std::stop_token& stop);
  bool has_room_for(const Entry& entry) const;
  void start(Entry& entry);
  /// Takes a waiting job to its end, or back to waiting if it is stopped without being cancelled. One that
  /// fails along with a device, but cannot be the cause, is left as by a crash.
  void run(StoredJob& job);

  sched::Scheduler& scheduler_;
  std::function<void()> tidy_;
  TakeResult take_result_;
  HasFailedDevice has_failed_device_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_changed_ = false;
  std::list<Entry> entries_;
  std::jthread keeper_;
};

}  // namespace tactus::service
