// Runs an Agenda in virtual time, on a device with one engine for computing and one for copies.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <vector>

#include "sched/policy/agenda.hpp"

namespace tactus::sched {

using namespace std::chrono_literals;

/// For tasks that are only planned.
inline Task idle_task(std::string name, Duration cost, std::optional<Duration> deadline = {},
                      TaskKind kind = TaskKind::kCompute) {
  return {std::move(name), [](TaskContext& /*context*/) {}, kind, 0, deadline, {cost}};
}

inline TaskGraph graph_of(Task task) { return {.tasks = {std::move(task)}}; }

class VirtualDevice {
 public:
  static constexpr Duration kTick = 10us;

  struct Execution {
    JobId job;
    int task;
    Duration begin;
    Duration end;
  };

  explicit VirtualDevice(const AgendaOptions& options = {}, int index = 0)
      : agenda(options), options_(options), index_(index) {}

  Request request(const TaskGraph& graph, std::optional<ScanId> scan = {}) const {
    Request result{submitted_ + 1,
                   order_tasks(graph, options_.policy),
                   graph.release.value_or(now()),
                   graph.memory_bytes,
                   scan,
                   graph.is_frame,
                   graph.is_set_up};
    for (OrderedTask& step : result.order) step.cost = graph.tasks[step.task].costs.at(index_);
    return result;
  }

  /// The tasks really take `pace` times their costs.
  JobId submit(const TaskGraph& graph, std::optional<ScanId> scan = {}, double pace = 1) {
    const Request added = request(graph, scan);
    agenda.add(added, now());
    Progress& progress = jobs_[++submitted_] = {added.order, std::vector<bool>(added.order.size())};
    for (OrderedTask& step : progress.order) step.cost = scaled(step.cost, pace);
    return submitted_;
  }

  void run_for(Duration time) {
    for (const Duration end = elapsed + time; elapsed < end;) tick();
  }
  void run_to_end() {
    while (!jobs_.empty() && elapsed < 100s) tick();
  }

  Time now() const { return Time(1h + elapsed); }

  Agenda agenda;
  Duration elapsed{};
  std::vector<Execution> executions;  ///< in the order of their ends
  std::vector<int> issued_tasks;
  std::map<JobId, Duration> ends;
  std::map<JobId, TaskKind> kinds;  ///< as which each graph has begun
  int preemptions = 0;

 private:
  struct Progress {
    TaskOrder order;  ///< whose costs count down
    std::vector<bool> is_done;
  };
  struct Issued {
    JobId job;
    int step;
    std::optional<Duration> begin = {};
  };

  void carry_out(const Decision& decision) {
    const OrderedTask& step = jobs_.at(decision.job).order[decision.step];
    kinds.try_emplace(decision.job, decision.kind);
    if (decision.action == Decision::Action::kPreempt) {
      yielding_.reset();
      drained_at_ = elapsed + options_.delays.yielding;
      ++preemptions;
    } else if (decision.kind == TaskKind::kYielding) {
      yielding_ = {decision.job, decision.step};
    } else {
      engines_[step.kind].push_back({decision.job, decision.step});
      issued_tasks.push_back(step.task);
      agenda.mark_issued(decision.job);
    }
  }

  /// As on a GPU, only its stream and its events hold a step back.
  bool is_ready(const Issued& issued) const {
    const Progress& job = jobs_.at(issued.job);
    const OrderedTask& step = job.order[issued.step];
    for (int earlier = 0; earlier < issued.step; ++earlier) {
      const bool is_awaited = job.order[earlier].stream == step.stream ||
                              std::count(step.waits_for.begin(), step.waits_for.end(), earlier) > 0;
      if (is_awaited && !job.is_done[earlier]) return false;
    }
    return elapsed >= drained_at_;
  }

  /// For the tick that has just ended. True if that was the step's last.
  bool work_on(Issued& issued) {
    Progress& job = jobs_.at(issued.job);
    OrderedTask& step = job.order[issued.step];
    if (!issued.begin) issued.begin = elapsed - kTick;
    step.cost -= kTick;
    if (step.cost > 0ns) return false;
    executions.push_back({issued.job, step.task, *issued.begin, elapsed});
    agenda.mark_finished(issued.job, issued.step, now());
    job.is_done[issued.step] = true;
    if (std::count(job.is_done.begin(), job.is_done.end(), false) == 0) {
      ends[issued.job] = elapsed;
      agenda.remove(issued.job);
      jobs_.erase(issued.job);
    }
    return true;
  }

  void tick() {
    while (const std::optional<Decision> decision = agenda.decide(now())) carry_out(*decision);
    std::vector<std::deque<Issued>*> busy;
    for (auto& [kind, queue] : engines_) {
      if (!queue.empty() && is_ready(queue.front())) busy.push_back(&queue);
    }
    elapsed += kTick;
    for (std::deque<Issued>* queue : busy) {
      if (work_on(queue->front())) queue->pop_front();
    }
    if (yielding_ && work_on(*yielding_)) yielding_.reset();
  }

  AgendaOptions options_;
  int index_;
  JobId submitted_ = 0;
  std::map<JobId, Progress> jobs_;
  std::map<TaskKind, std::deque<Issued>> engines_;
  std::optional<Issued> yielding_;
  Duration drained_at_{};
};

}  // namespace tactus::sched
