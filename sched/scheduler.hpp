// Runs task graphs on a set of devices so that deadlines hold, after Membarth et al., "Dynamic
// task-scheduling and resource management for GPU accelerators in medical imaging" (2012). See
// docs/scheduler.md.
#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "sched/job.hpp"
#include "sched/options.hpp"
#include "sched/refusal.hpp"
#include "sched/task_graph.hpp"
#include "sched/trace.hpp"

namespace tactus::sched {

/// What is reserved of a device's memory.
struct MemoryUse {
  std::size_t capacity_bytes;
  std::size_t scan_bytes;
  std::size_t job_bytes;
  std::size_t most_job_bytes;  ///< that jobs may have together
};

/// Every member may be called from any thread.
class Scheduler {
 public:
  explicit Scheduler(std::vector<Device> devices, const SchedulerOptions& options = {});
  /// Cancels what is unfinished, and waits for it.
  ~Scheduler();

  const std::vector<Device>& devices() const;

  /// Returns at once; the tasks are called on a thread of the graph's own. A graph that is cyclic or does not
  /// fit gives a job that has failed.
  Job submit(TaskGraph graph);
  /// Calls the tasks on this thread, each when its turn comes, which saves a frame the switch of threads.
  /// Returns when the last is on its stream. `stop` cancels the job until then.
  Job issue(const TaskGraph& graph, const std::stop_token& stop = {});

  /// Measures a graph's tasks on each device that it may run on, and so loads their kernels. One more run
  /// comes first, which does not count. Throws what the graph throws, and Refusal if a task is too long
  /// to run between the frames of the admitted scans.
  void warm_up(const TaskGraph& graph, int runs = 5, const std::stop_token& stop = {});
  /// Returns what a task is expected to take, or nothing if that is neither stated nor measured yet.
  std::optional<Duration> cost(const TaskGraph& graph, int task, int device) const;
  /// Returns the work that would go before a new task with that deadline.
  Duration backlog(int device, Time deadline) const;

  /// Whether the admitted scans of `device` leave room now for a task of a graph on its own device, once it
  /// has waited so long. This serves work that needs several devices at once.
  bool has_gap(const TaskGraph& graph, int task, int device, Duration waited) const;

  /// Promises a scan its deadlines for as long as the result is kept, or throws Refusal.
  std::shared_ptr<const Reservation> admit(int device, const ScanDemand& demand);
  /// Keeps jobs out of that much device memory for as long as the result is kept, or throws Refusal.
  std::shared_ptr<void> reserve_memory(int device, std::size_t bytes);

  /// Returns for how long work on the device has neither ended nor come to a point where it can give way.
  Duration stalled_for(int device) const;
  MemoryUse memory_use(int device) const;

  /// Returns the latest spans of each device, in the order of their ends. What is under way ends now.
  std::vector<Span> trace() const;
  /// Returns the spans of one device that end after `since`.
  std::vector<Span> trace(int device, Time since) const;

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace tactus::sched
