#include "tools/jobs/tomo/reconstruction.hpp"

#include <algorithm>
#include <future>
#include <ranges>

#include "kernels/cpu/host_rows.hpp"
#include "kernels/runtime/huge_pages.hpp"
#include "recon/tomo/axis_finder.hpp"
#include "recon/tomo/levels/exposure.hpp"
#include "recon/tomo/levels/shutters.hpp"
#include "recon/tomo/sirt.hpp"
#include "recon/tomo/survey.hpp"
#include "tools/jobs/tomo/corrections.hpp"
#include "tools/jobs/tomo/slab_work.hpp"

namespace tactus::tools {
namespace {

sched::TaskGraph measure_levels(const tomo::Problem& problem, const tomo::LevelMeter& meter,
                                std::vector<tomo::ViewLevels>& levels) {
  return one_task("levels", 1.0 * meter.sampled_pixels() * levels.size(), [&](sched::TaskContext& context) {
    cpu::for_each_row(context.stream(), static_cast<int>(levels.size()), 4 * meter.sampled_pixels() + 1,
                      [&](int view) { levels[view] = meter.measure(problem.counts[view].view); });
  });
}

/// Works the rings into the calibration, and the axis into the options.
sched::TaskGraph survey(tomo::Problem& problem, const std::vector<float>& air, tomo::Options& options) {
  return one_task(
      "survey", 1.0 * problem.view_bytes() * problem.counts.size(), [&](sched::TaskContext& context) {
        const tomo::RowViews nominal(problem.geometry, problem.calibration.matrix, options.centre, {});
        if (options.ring_pixels > 0)
          problem.calibration.flat =
              flat_without_rings(context.stream(), problem, nominal.layout, options.ring_pixels);
        if (options.finds_axis) options.axis = find_axis(context.stream(), problem, nominal, air);
      });
}

/// Every ray crosses many slabs, so the volume is whole on one device.
sched::TaskGraph sirt(const tomo::ReconstructionPlan& plan, const tomo::Problem& problem,
                      const std::function<ArrayView<float>()>& volume) {
  const double work = 1.0 * plan.grid.voxels() * plan.views.count() * plan.options.iterations;
  sched::TaskGraph graph = one_task("sirt", work, [&, volume](sched::TaskContext& context) {
    run_sirt(context.stream(), plan, problem, volume(),
             [&](double share) { context.report_progress(share); });
  });
  graph.memory_bytes = sirt_device_bytes(plan, problem.calibration);
  return graph;
}

/// The system takes as long to hand out a volume's pages as a GPU takes to reconstruct it, so that begins
/// first.
class PendingVolume {
 public:
  explicit PendingVolume(std::size_t voxels)
      : allocated_(std::async(std::launch::async, [=, this] { values_ = zeros_in_huge_pages(voxels); })) {}

  std::vector<float>& get() {
    allocated_.get();
    return values_;
  }

 private:
  std::vector<float> values_;
  std::shared_future<void> allocated_;
};

tomo::Result reconstruct_surveyed(sched::Scheduler& scheduler, const tomo::Problem& problem,
                                  const std::vector<float>& air, const tomo::Options& options,
                                  PendingVolume& pending, const JobWatch& watch, double from) {
  tomo::ReconstructionPlan plan(problem.geometry, problem.calibration.matrix, options);
  plan.lit = find_lit_columns(problem, plan.views, options.method);
  plan.air = air;
  if (std::ranges::all_of(plan.lit, &Range::empty))
    throw Error("the views are blank: no pixel counts more than its offset");
  tomo::Result result{{plan.grid, {}}, options.axis, plan.warnings, {}, {}, {}};
  const auto volume = [&] { return plan.volume_in(pending.get()); };
  const double to = options.has_features ? 0.7 : 1;
  result.corrections = {plan.corrections.hardening, plan.corrections.scatter};
  if (options.corrections.needs_all_views()) {
    const double found = std::lerp(from, to, 0.4);
    settle_corrections(scheduler, problem, plan, result, watch, from, found);
    from = found;
  }
  const double built = plan.corrections.metal ? std::lerp(from, to, 0.8) : to;
  run_all(scheduler,
          options.method == tomo::Method::kSirt
              ? std::vector{sirt(plan, problem, volume)}
              : backprojection_work(plan, problem, volume).graphs(scheduler, plan.grid.size[2]),
          watch, from, built);
  result.volume.values = std::move(pending.get());
  if (plan.corrections.metal) put_metal_back(scheduler, problem, plan, result.volume, watch, built, to);
  add_features(scheduler, plan, result, watch, to);
  return result;
}

tomo::Result reconstruct_exposed(sched::Scheduler& scheduler, const tomo::Problem& problem,
                                 const std::vector<float>& air, const tomo::Options& options,
                                 PendingVolume& pending, const JobWatch& watch) {
  if (options.ring_pixels == 0 && !options.finds_axis)
    return reconstruct_surveyed(scheduler, problem, air, options, pending, watch, 0);
  constexpr double kSurveyShare = 0.1;
  tomo::Problem surveyed = problem;
  tomo::Options settled = options;
  run_all(scheduler, {survey(surveyed, air, settled)}, watch, 0, kSurveyShare);
  return reconstruct_surveyed(scheduler, surveyed, air, settled, pending, watch, kSurveyShare);
}

tomo::Problem without_views(tomo::Problem problem, const std::vector<int>& views) {
  for (const int view : std::views::reverse(views)) {
    problem.counts.erase(problem.counts.begin() + view);
    problem.geometry.views.erase(problem.geometry.views.begin() + view);
  }
  return problem;
}

}  // namespace

tomo::Result reconstruct_volume(sched::Scheduler& scheduler, const tomo::Problem& problem,
                                const tomo::Options& options, const JobWatch& watch) {
  const VoxelGrid grid = check_problem(problem.geometry, problem.calibration.matrix,
                                       static_cast<int>(problem.counts.size()), options);
  PendingVolume pending(grid.voxels());
  const tomo::RowViews nominal(problem.geometry, problem.calibration.matrix, options.centre, {});
  const tomo::LevelMeter meter(problem.calibration, nominal);
  std::vector<tomo::ViewLevels> levels(problem.counts.size());
  run_all(scheduler, {measure_levels(problem, meter, levels)}, watch, 0, 0);
  const tomo::Exposures exposures = find_exposures(levels, problem, options);
  if (exposures.void_views.empty())
    return reconstruct_exposed(scheduler, problem, exposures.air, options, pending, watch);
  tomo::Options on_grid = options;  // which the caller may have checked
  on_grid.size = grid.size;
  on_grid.voxel_mm = {length(grid.steps[0]), length(grid.steps[1]), length(grid.steps[2])};
  const tomo::Problem exposed = without_views(problem, exposures.void_views);
  try {
    check_problem(exposed.geometry, exposed.calibration.matrix, static_cast<int>(exposed.counts.size()),
                  on_grid);
  } catch (const Error& error) {
    throw Error(fmt::format("{}; without them, {}", exposures.warning(), error.what()));
  }
  tomo::Result result = reconstruct_exposed(scheduler, exposed, exposures.air, on_grid, pending, watch);
  result.warnings.push_back(exposures.warning());
  return result;
}

}  // namespace tactus::tools
