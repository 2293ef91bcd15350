// What follows from a graph alone: the order of its tasks, their streams, and the events between those.
#pragma once

#include <vector>

#include "sched/options.hpp"
#include "sched/task_graph.hpp"

namespace tactus::sched {

/// This stands for no deadline. Unlike Duration::max(), it can be added to a time.
inline constexpr Duration kForever = std::chrono::hours(24 * 365 * 100);

/// After this long without a gap, work is taken not to fit one.
inline constexpr Duration kPatience = std::chrono::seconds(1);

struct OrderedTask {
  static constexpr int kOwnStream = -1;

  int task = 0;
  TaskKind kind = TaskKind::kCompute;
  int priority = 0;
  Duration due_after = kForever;            ///< the deadline by which the policy ranks it
  int stream = 0;                           ///< counted within the graph
  std::vector<int> waits_for = {};          ///< earlier steps on other streams, which record an event
  Duration cost{};                          ///< set once the device is known
  std::optional<Duration> least_cost = {};  ///< if the cost is measured: that of its fastest recent run
  bool is_divisible = false;
  double worst_case_ratio = 1;
};

using TaskOrder = std::vector<OrderedTask>;

/// Wider graphs share streams; a GPU has no more hardware queues by default.
inline constexpr int kMostStreams = 8;

/// Orders the tasks as they are issued. Throws an Error if the graph is cyclic or incomplete.
TaskOrder order_tasks(const TaskGraph& graph, Policy policy);

}  // namespace tactus::sched
