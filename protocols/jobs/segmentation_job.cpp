#include "protocols/jobs/segmentation_job.hpp"

#include <fmt/core.h>

#include "protocols/jobs/slab_work.hpp"

namespace tactus::protocols {

std::vector<Setting> segmentation_settings() {
  const walker::Options defaults;
  const auto setting = [](const char* name, double value, Numbers numbers, const char* meaning) {
    return Setting{name, fmt::format("{}", value), {}, numbers, meaning};
  };
  return {setting("beta", defaults.beta, {0, 1e4},
                  "Contours hold the random walker back this strongly. At 0, only distance counts."),
          setting("least-weight", defaults.least_weight, {1e-10, 1},
                  "The strongest contour still lets this much through. Less leaks less, but takes longer."),
          setting("tolerance", defaults.tolerance, {1e-10, 0.1}, "A solve ends at this relative residual."),
          setting("iterations", defaults.most_iterations, {1, 1e6, true},
                  "Each label gets at most this many iterations.")};
}

walker::Options segmentation_options(const Settings& settings) {
  return {.beta = *settings.number("beta"),
          .least_weight = *settings.number("least-weight"),
          .tolerance = *settings.number("tolerance"),
          .most_iterations = static_cast<int>(*settings.number("iterations"))};
}

sched::TaskGraph segmentation_job(const walker::Problem& problem, const walker::Options& options,
                                  std::function<void(walker::Result)> take_result) {
  const VoxelGrid& grid = problem.image().grid;
  const auto walk = [problem, options, take = std::move(take_result)](sched::TaskContext& context) {
    take(segment(context.stream(), problem, options, [&](double share) { context.report_progress(share); }));
  };
  sched::TaskGraph graph{.name = "segmentation", .memory_bytes = walker::device_bytes(grid)};
  graph.add({.name = "walk",
             .run = walk,
             .kind = sched::TaskKind::kYielding,
             .work = 1.0 * grid.voxels() * problem.labels().size()});
  return graph;
}

walker::Result segment_image(sched::Scheduler& scheduler, const walker::Problem& problem,
                             const walker::Options& options, const JobWatch& watch) {
  walker::Result result;
  run_all(scheduler,
          {segmentation_job(problem, options, [&](walker::Result done) { result = std::move(done); })},
          watch);
  return result;
}

}  // namespace tactus::protocols
