#include "tools/jobs/tomo/corrections.hpp"

#include <fmt/core.h>

#include "kernels/runtime/huge_pages.hpp"
#include "recon/tomo/corrections/cupping_fit.hpp"
#include "recon/tomo/corrections/metal.hpp"
#include "tools/jobs/tomo/slab_work.hpp"

namespace tactus::tools {
namespace {

std::string inconclusive_warning(const tomo::CorrectionOptions& options) {
  const bool wants_both = options.finds_hardening && options.finds_scatter;
  return fmt::format(
      "{} could not be measured and {} not corrected, since the scan shows too little of an even material, "
      "or "
      "the object overhangs the detector too far; give the numbers that auto finds for a phantom",
      wants_both                ? "hardening and scatter"
      : options.finds_hardening ? "hardening"
                                : "scatter",
      wants_both ? "are" : "is");
}

}  // namespace

void find_corrections(sched::Scheduler& scheduler, const tomo::Problem& problem,
                      tomo::ReconstructionPlan& plan, tomo::Result& result, const JobWatch& watch,
                      double from, double to) {
  const tomo::CorrectionOptions& options = plan.options.corrections;
  tomo::BinnedScan scan(plan, problem);
  const auto find = [&](sched::TaskContext& context) {
    Stream& stream = context.stream();
    scan.load(stream);
    context.report_progress(0.1);
    // Metal is sought in any case, since its streaks would mislead the fit.
    const tomo::FoundMetal metal = find_metal(stream, scan, options.metal_per_mm);
    context.report_progress(0.4);
    if (options.finds_hardening || options.finds_scatter) {
      if (metal.model) scan.fill_metal(stream, metal.model);
      const tomo::FoundCupping cupping = fit_cupping(
          stream, scan, options, [&](double share) { context.report_progress(0.4 + 0.6 * share); });
      plan.corrections = cupping.corrections;
      if (cupping.is_inconclusive) result.warnings.push_back(inconclusive_warning(options));
    }
    if (options.reduces_metal) plan.corrections.metal = metal.model;
    if (options.reduces_metal && !metal.model && metal.report.volume_mm3 > 0)
      result.warnings.emplace_back(
          "the metal is left as it is, since replacing its rays would add more streaks than it takes away");
    result.corrections = {plan.corrections.hardening, plan.corrections.scatter, metal.report};
  };
  sched::TaskGraph graph = one_task("corrections", 1.0 * problem.view_bytes() * problem.counts.size(), find);
  graph.memory_bytes = scan.device_bytes();
  run_all(scheduler, {graph}, watch, from, to);
}

void put_metal_back(sched::Scheduler& scheduler, const tomo::Problem& problem,
                    const tomo::ReconstructionPlan& plan, Volume& volume, const JobWatch& watch, double from,
                    double to) {
  const tomo::MetalModel& metal = *plan.corrections.metal;
  const std::optional<VoxelGrid> grid = metal_part(plan.grid, metal);
  if (!grid) return;
  tomo::ReconstructionPlan with_metal(problem.geometry, plan.matrix, tomo::for_fdk(plan.options), grid);
  with_metal.lit = plan.lit;
  with_metal.air = plan.air;
  with_metal.corrections = {plan.corrections.hardening, plan.corrections.scatter};
  Volume part{*grid, zeros_in_huge_pages(grid->voxels())};
  const auto voxels = [&] { return with_metal.volume_in(part.values); };
  run_all(scheduler, backprojection_work(with_metal, problem, voxels).graphs(scheduler, grid->size[2]), watch,
          from, to);
  const auto restore = [&](sched::TaskContext& context) {
    restore_metal(context.stream(), metal, plan.options, part, volume);
  };
  run_all(scheduler, {one_task("metal", 1.0 * grid->voxels(), restore)}, watch, to, to);
}

}  // namespace tactus::tools
