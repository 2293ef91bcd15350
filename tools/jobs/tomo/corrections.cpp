#include "tools/jobs/tomo/corrections.hpp"

#include "kernels/runtime/huge_pages.hpp"
#include "recon/tomo/corrections/findings.hpp"
#include "tools/jobs/tomo/slab_work.hpp"

namespace tactus::tools {

void settle_corrections(sched::Scheduler& scheduler, const tomo::Problem& problem,
                        tomo::ReconstructionPlan& plan, tomo::Result& result, const JobWatch& watch,
                        double from, double to) {
  const tomo::BinnedScan scan(plan, problem);
  tomo::Findings found;
  const auto find = [&](sched::TaskContext& context) {
    found = find_corrections(context.stream(), scan, plan.options.corrections,
                             [&](double share) { context.report_progress(share); });
  };
  sched::TaskGraph graph = one_task("corrections", 1.0 * problem.view_bytes() * problem.counts.size(), find);
  graph.memory_bytes = scan.device_bytes();
  run_all(scheduler, {graph}, watch, from, to);
  plan.corrections = found.corrections;
  result.corrections = found.report;
  result.warnings.insert(result.warnings.end(), found.warnings.begin(), found.warnings.end());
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
