#include "protocols/jobs/registration_job.hpp"

#include <utility>

namespace tactus::protocols {

sched::TaskGraph registration_job(registration::Problem problem, const registration::Options& options,
                                  std::function<void(registration::Result)> take_result) {
  sched::TaskGraph graph{.name = "registration", .memory_bytes = device_bytes(problem, options)};
  const double work = estimate_ray_samples(problem, options);
  auto search = [problem = std::move(problem), options,
                 take = std::move(take_result)](sched::TaskContext& context) {
    take(register_volume(context.stream(), problem, options,
                         [&](double share) { context.report_progress(share); }));
  };
  graph.add({.name = "search", .run = std::move(search), .kind = sched::TaskKind::kYielding, .work = work});
  return graph;
}

}  // namespace tactus::protocols
