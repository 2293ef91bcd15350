// What a Scheduler runs. See docs/scheduler.md.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/stream.hpp"
#include "sched/time.hpp"

namespace tactus::sched {

/// A scan's claim on a device, from Scheduler::admit.
class Reservation;

class TaskContext {
 public:
  virtual ~TaskContext() = default;
  virtual Stream& stream() = 0;
  /// Returns an index into the scheduler's devices.
  virtual int device() const = 0;
  /// `share` is the part of this task that is done, from 0 to 1.
  virtual void report_progress(double share) = 0;
};

enum class TaskKind {
  kCompute,  ///< puts a short piece of work on its stream and returns; nothing interrupts that work
  kCopy,     ///< the same, and may overlap computation
  /// Ordinary code of any length, which may wait for its stream. It is preempted, or cancelled, where it
  /// calls `yielding_map`, `Stream::in_gap` or `Stream::copy_in_gaps`.
  kYielding,
};

struct Task {
  std::string name = {};
  std::function<void(TaskContext&)> run = {};
  TaskKind kind = TaskKind::kCompute;
  int priority = 0;                       ///< the higher goes first
  std::optional<Duration> deadline = {};  ///< for its end, from the graph's release
  /// The execution time on each device, or one for all. If there is none it is measured, for each unit of
  /// `work`, and remembered by the names of the graph and the task.
  std::vector<Duration> costs = {};
  double work = 1;
  /// Set it for work that is bound to a stream, such as a Recording. Otherwise the scheduler assigns one.
  Stream* stream = nullptr;
  /// Whether it can run in pieces (Stream::in_pieces). A yielding task then does. A compute task does so,
  /// as a yielding one, on the CPU and wherever it might otherwise make an admitted scan late.
  bool is_divisible = false;
  double worst_case_ratio = 1;  ///< of a divisible task: its longest time over its usual one
};

struct TaskGraph {
  std::string name = {};
  std::vector<Task> tasks = {};
  std::vector<std::pair<int, int>> edges = {};  ///< the second task starts after the first has ended
  std::size_t memory_bytes = 0;                 ///< the most device memory that its tasks allocate
  std::optional<int> device = {};               ///< otherwise the scheduler chooses
  std::optional<Time> release = {};             ///< when its input came; by default, its submission
  /// Makes it a frame of that scan: on its device, with its deadline, in the memory that it has reserved, and
  /// ahead of all other work.
  std::shared_ptr<const Reservation> scan = {};
  bool is_frame = false;  ///< of a scan that is not admitted: behind those that are, and ahead of jobs
  /// What its tasks may allocate beyond `memory_bytes`, because Scheduler::reserve_memory keeps it for them.
  std::size_t reserved_bytes = 0;
  /// It prepares the frames of its `scan`, if it has one, and is none of them. It has no promise.
  bool is_set_up = false;
  /// Whether a yielding task goes on waiting, and does not fail, if the admitted scans leave it no gap.
  bool outwaits_scans = false;

  /// Returns the task's index.
  int add(Task task, const std::vector<int>& after = {}) {
    const int index = static_cast<int>(tasks.size());
    tasks.push_back(std::move(task));
    for (const int before : after) edges.emplace_back(before, index);
    return index;
  }
};

}  // namespace tactus::sched
