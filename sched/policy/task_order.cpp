#include "sched/policy/task_order.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <queue>
#include <tuple>

#include "kernels/error.hpp"

namespace tactus::sched {
namespace {

using Neighbours = std::vector<std::vector<int>>;

struct Precedence {
  Neighbours predecessors;
  Neighbours successors;
};

Precedence read_edges(const TaskGraph& graph) {
  const int count = static_cast<int>(graph.tasks.size());
  Precedence edges{Neighbours(count), Neighbours(count)};
  for (const auto& [before, after] : graph.edges) {
    if (std::min(before, after) < 0 || std::max(before, after) >= count) {
      throw Error(
          fmt::format("an edge leads from task {} to task {}, but there are {} tasks", before, after, count));
    }
    std::vector<int>& known = edges.predecessors[after];
    if (std::find(known.begin(), known.end(), before) != known.end()) continue;
    known.push_back(before);
    edges.successors[before].push_back(after);
  }
  return edges;
}

void check_task(const Task& task) {
  if (!task.run) throw Error(fmt::format("the task '{}' has nothing to run", task.name));
  const auto is_negative = [](Duration cost) { return cost < Duration::zero(); };
  if (std::any_of(task.costs.begin(), task.costs.end(), is_negative) || !std::isfinite(task.work) ||
      task.work <= 0) {
    throw Error(fmt::format("the task '{}' needs costs of at least 0, and work above 0", task.name));
  }
}

/// Takes, again and again, the task of the least key among those that need no other that is left. Tasks on
/// or behind a cycle are never taken.
template <class Key>
std::vector<int> take_in_turn(const Neighbours& needs, const Neighbours& frees, const Key& key) {
  const auto comes_later = [&](int a, int b) { return key(b) < key(a); };
  std::priority_queue<int, std::vector<int>, decltype(comes_later)> ready(comes_later);
  std::vector<std::size_t> missing;
  for (int task = 0; task < std::ssize(needs); ++task) {
    if (missing.emplace_back(needs[task].size()) == 0) ready.push(task);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int next : frees[order.back()]) {
      if (--missing[next] == 0) ready.push(next);
    }
  }
  return order;
}

[[noreturn]] void fail_with_cycle(const TaskGraph& graph, const Neighbours& needs,
                                  const std::vector<int>& taken) {
  std::vector<bool> is_left(needs.size(), true);
  for (const int task : taken) is_left[task] = false;
  // Each task that is left needs another that is, so a walk among them comes round.
  std::vector<int> walk;
  int task = static_cast<int>(std::find(is_left.begin(), is_left.end(), true) - is_left.begin());
  while (std::find(walk.begin(), walk.end(), task) == walk.end()) {
    walk.push_back(task);
    task = *std::find_if(needs[task].begin(), needs[task].end(), [&](int other) { return is_left[other]; });
  }
  std::string names;
  for (auto member = std::find(walk.begin(), walk.end(), task); member != walk.end(); ++member) {
    names += fmt::format("'{}' waits for ", graph.tasks[*member].name);
  }
  throw Error(fmt::format("the tasks form a cycle: {}'{}'", names, graph.tasks[task].name));
}

Duration own_deadline(const Task& task) {
  return std::clamp(task.deadline.value_or(kForever), -kForever, kForever);
}

std::vector<int> order_tasks(const TaskGraph& graph, const Precedence& edges, Policy policy) {
  std::vector<int> order = take_in_turn(edges.predecessors, edges.successors, [&](int index) {
    const Task& task = graph.tasks[index];
    return std::tuple(policy == Policy::kEarliestDeadlineFirst ? own_deadline(task) : kForever,
                      policy == Policy::kFifo ? 0 : -long{task.priority}, index);
  });
  if (order.size() < graph.tasks.size()) fail_with_cycle(graph, edges.predecessors, order);
  if (policy != Policy::kLatestDeadlineFirst) return order;

  // Lawler's rule, which minimizes the greatest lateness.
  order = take_in_turn(edges.successors, edges.predecessors, [&](int index) {
    return std::tuple(-own_deadline(graph.tasks[index]), graph.tasks[index].priority, -index);
  });
  std::reverse(order.begin(), order.end());
  return order;
}

/// A chain stays on one stream, and each fork and join opens a new one. An edge between streams is an event.
void assign_streams(const TaskGraph& graph, const Precedence& edges, TaskOrder& order) {
  std::vector<int> step_of(order.size());
  int opened = 0;
  for (int index = 0; index < std::ssize(order); ++index) {
    OrderedTask& step = order[index];
    step_of[step.task] = index;
    const std::vector<int>& parents = edges.predecessors[step.task];
    const Stream* own = graph.tasks[step.task].stream;
    if (own != nullptr) {
      step.stream = OrderedTask::kOwnStream;
    } else if (parents.size() == 1 && edges.successors[parents[0]].size() == 1 &&
               graph.tasks[parents[0]].stream == nullptr) {
      step.stream = order[step_of[parents[0]]].stream;
    } else {
      step.stream = opened++ % kMostStreams;
    }
    for (const int parent : parents) {
      if (order[step_of[parent]].stream != step.stream || graph.tasks[parent].stream != own)
        step.waits_for.push_back(step_of[parent]);
    }
  }
}

}  // namespace

TaskOrder order_tasks(const TaskGraph& graph, Policy policy) {
  for (const Task& task : graph.tasks) check_task(task);
  const Precedence edges = read_edges(graph);
  TaskOrder order;
  for (const int index : order_tasks(graph, edges, policy)) {
    const Task& task = graph.tasks[index];
    order.push_back({.task = index,
                     .kind = task.kind,
                     .priority = task.priority,
                     .due_after = own_deadline(task),
                     .is_divisible = task.is_divisible,
                     .worst_case_ratio = task.worst_case_ratio});
  }
  if (policy == Policy::kLatestDeadlineFirst) {
    // With these deadlines, merging two graphs' orders gives the order that the rule would give to both.
    for (int index = static_cast<int>(order.size()) - 2; index >= 0; --index) {
      order[index].due_after = std::min(order[index].due_after, order[index + 1].due_after);
    }
  }
  assign_streams(graph, edges, order);
  return order;
}

}  // namespace tactus::sched
