#pragma once

#include <condition_variable>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sched/job.hpp"
#include "sched/policy/agenda.hpp"

namespace tactus::sched {

/// What the executor keeps of a task, whose graph may be gone before the device is done with it.
struct TaskRecord {
  std::string name;
  std::optional<Time> deadline;
  std::optional<double> measured_work;  ///< empty if its cost is stated
  double progress = 0;
};

/// The permission for a step to start, or for a yielding one to go on.
struct Turn {
  int step;
  Time began;
  Permit permit;
  int row;  ///< of the trace
};

/// A graph on its way through an executor.
struct GraphRun {
  // These are fixed once it has entered.
  std::string name;
  Request request;

  Urgency urgency = Urgency::kBackground;
  bool outwaits_scans = false;

  // These are the driver's, until it has left.
  std::vector<std::unique_ptr<Stream>> streams;
  std::vector<std::unique_ptr<Fence>> fences;  ///< behind each compute and copy step

  // These are guarded by the executor's mutex.
  std::vector<TaskRecord> records;  ///< for each step
  JobStatus status;
  std::exception_ptr error;
  std::optional<Turn> turn;
  Duration earlier_turns{};  ///< of its yielding step
  const Stream* yielding_stream = nullptr;
  int steps_in_flight = 0;
  bool is_stopping = false;
  bool driver_has_left = false;
  std::condition_variable changed;

  bool is_job() const { return !request.scan && !request.is_frame; }
  /// Keeps the first failure. `where` goes in front of its message.
  void note_failure(const std::exception_ptr& failure, const std::string& where = {});
  /// Sets the state that it ends in.
  void conclude(Time now);
  double progress() const;
};

}  // namespace tactus::sched
