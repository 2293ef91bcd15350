#include "tools/jobs/job_watch.hpp"

#include "kernels/runtime/scope_exit.hpp"

namespace tactus::tools {

void run_all(sched::Scheduler& scheduler, std::vector<sched::TaskGraph> graphs, const JobWatch& watch,
             double from, double to) {
  if (watch.stop.stop_requested()) throw sched::Cancelled();
  std::vector<sched::Job> jobs;
  const auto cancel_all = [&] {
    for (const sched::Job& job : jobs) job.cancel();
  };
  const ScopeExit end_all([&] {  // their tasks refer to the caller's data
    cancel_all();
    for (const sched::Job& job : jobs) job.wait();
  });
  jobs.reserve(graphs.size());
  for (sched::TaskGraph& graph : graphs) jobs.push_back(scheduler.submit(std::move(graph)));
  const std::stop_callback on_stop(watch.stop, cancel_all);
  for (const sched::Job& awaited : jobs) {
    for (bool has_ended = false; !has_ended;) {
      has_ended = awaited.wait_for(std::chrono::milliseconds(50));
      double share = 0;
      for (const sched::Job& job : jobs) {
        const sched::JobStatus status = job.status();
        if (status.state == sched::JobState::kFailed || status.state == sched::JobState::kCancelled)
          job.get();
        share += status.progress / jobs.size();
      }
      if (watch.report) watch.report(from + (to - from) * share, jobs.front().status().device);
    }
  }
}

}  // namespace tactus::tools
