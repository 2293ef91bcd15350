#include "tools/jobs/job_plan.hpp"

#include <algorithm>

#include "tools/jobs/job_kind.hpp"

namespace tactus::tools {

void JobContext::check_stop() const {
  if (stop_.stop_requested()) throw sched::Cancelled();
}

JobWatch JobContext::watch(double from, double to) {
  return {stop_, [=, this](double share, int device) { note_progress(from + (to - from) * share, device); }};
}

void JobContext::run(sched::TaskGraph graph, double from, double to) {
  std::vector<sched::TaskGraph> graphs;
  graphs.push_back(std::move(graph));  // a list in braces would copy the tasks' data
  run_all(scheduler_, std::move(graphs), watch(from, to));
}

JobLimits JobLimits::of(const service::Limits& limits) {
  return {.detector_matrix = limits.detector_matrix,
          .view_bytes = limits.views_mib * io::kMebibyte,
          .voxels = static_cast<std::uint64_t>(limits.voxels)};
}

JobPlan plan_job(Fields& request, const JobSources& sources) {
  std::vector<std::string> names = job_kind_names();
  std::ranges::sort(names);
  JobPlan plan = job_kind(request.choice("kind", names)).plan(request, sources);
  request.refuse_others();
  return plan;
}

}  // namespace tactus::tools
