#pragma once

#include <memory>
#include <optional>
#include <string>

#include "kernels/error.hpp"
#include "sched/time.hpp"

namespace tactus::sched {

class DeviceExecutor;
struct GraphRun;

/// Unwinds a task of a cancelled job, which must let it pass.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

enum class JobState { kWaiting, kRunning, kDone, kFailed, kCancelled };

struct JobStatus {
  JobState state = JobState::kWaiting;
  double progress = 0;  ///< from 0 to 1
  int device = 0;
  int preemptions = 0;
  std::optional<Time> started;
  std::optional<Time> ended;
  std::optional<Duration> lateness;  ///< the worst of its finished tasks with deadlines; negative if early
  std::string error;                 ///< why it failed
};

/// A handle on a submitted graph, for any thread. The graph runs on without it.
class Job {
 public:
  Job(std::shared_ptr<DeviceExecutor> executor, std::shared_ptr<GraphRun> run)
      : executor_(std::move(executor)), run_(std::move(run)) {}

  JobStatus status() const;
  /// Waits until the job has ended, however it ends.
  JobStatus wait() const;
  /// Waits at most that long, and returns whether the job has ended.
  bool wait_for(Duration patience) const;
  /// Waits, and throws what made the job fail, or Cancelled.
  void get() const;
  /// Returns at once. No further task starts, and a yielding one is unwound.
  void cancel() const;

 private:
  std::shared_ptr<DeviceExecutor> executor_;
  std::shared_ptr<GraphRun> run_;
};

}  // namespace tactus::sched
