#include "sched/frames/device_set.hpp"

#include <limits>

#include "kernels/runtime/scope_exit.hpp"

namespace tactus::sched {

TaskGraph nest(Scheduler& scheduler, std::vector<TaskGraph> graphs, const std::stop_token& stop,
               std::vector<Job>& later_jobs) {
  for (std::size_t inner = graphs.size() - 1; inner > 0; --inner) {
    graphs[inner - 1].tasks.front().run = [&scheduler, &later_jobs, stop,
                                           graph = std::move(graphs[inner])](TaskContext& /*context*/) {
      issue_or_throw(scheduler, graph, stop, later_jobs);
    };
  }
  return std::move(graphs.front());
}

void issue_or_throw(Scheduler& scheduler, const TaskGraph& graph, const std::stop_token& stop,
                    std::vector<Job>& jobs) {
  const Job job = scheduler.issue(graph, stop);
  jobs.push_back(job);
  if (!job.status().error.empty() || stop.stop_requested()) job.get();
}

void await(const std::vector<Job>& jobs) {
  for (const Job& job : jobs) job.wait();
}

void run_set_up(Scheduler& scheduler, const DeviceSet& device_set, const SetUp& set_up) {
  std::vector<TaskGraph> graphs;
  for (const DeviceStream& device_stream : device_set) {
    TaskGraph& graph =
        graphs.emplace_back(TaskGraph{.name = set_up.scan_name,
                                      .device = device_stream.device,
                                      .reserved_bytes = std::numeric_limits<std::size_t>::max(),
                                      .is_set_up = true,
                                      .outwaits_scans = true});
    if (!set_up.reservations.empty()) graph.scan = set_up.reservations.at(device_stream.device);
    graph.add({.name = "set-up",
               .kind = set_up.is_always_in_pieces ? TaskKind::kYielding : TaskKind::kCompute,
               .deadline = kUnhurried,
               .stream = device_stream.stream,
               .is_divisible = true});
  }
  graphs.back().tasks.front().run = [&](TaskContext& /*context*/) { set_up.work(); };
  std::vector<Job> jobs;
  {
    const ScopeExit end([&] { await(jobs); });
    issue_or_throw(scheduler, nest(scheduler, std::move(graphs), set_up.stop, jobs), set_up.stop, jobs);
  }
  for (const Job& job : jobs) job.get();
}

}  // namespace tactus::sched
