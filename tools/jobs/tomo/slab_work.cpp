#include "tools/jobs/tomo/slab_work.hpp"

#include <algorithm>

#include "kernels/runtime/huge_pages.hpp"
#include "recon/tomo/features.hpp"
#include "recon/tomo/slab_builder.hpp"

namespace tactus::tools {

sched::TaskGraph one_task(std::string name, double work, std::function<void(sched::TaskContext&)> run) {
  sched::TaskGraph graph{.name = "tomography"};
  graph.add(
      {.name = std::move(name), .run = std::move(run), .kind = sched::TaskKind::kYielding, .work = work});
  return graph;
}

std::vector<DeviceShare> share_out(const sched::Scheduler& scheduler, int slices) {
  constexpr int kLeastSlices = 16;  // fewer are not worth reading all views
  const std::vector<Device>& devices = scheduler.devices();
  const bool has_gpu = std::ranges::any_of(devices, &Device::is_gpu);
  std::vector<DeviceShare> shares;
  for (int device = 0; device < std::ssize(devices) && std::ssize(shares) < divide_up(slices, kLeastSlices);
       ++device) {
    if (devices[device].is_gpu() == has_gpu) shares.push_back({device, {}});
  }
  const int count = static_cast<int>(shares.size());
  for (int index = 0; index < count; ++index) shares[index].slices = share_of(slices, index, count);
  return shares;
}

sched::TaskGraph SlabWork::graph(Range slices, std::size_t most_bytes) const {
  int turns = 1;
  while (turns < slices.size() && device_bytes(divide_up(slices.size(), turns)) > most_bytes) ++turns;
  sched::TaskGraph turn_by_turn{.name = "tomography",
                                .memory_bytes = device_bytes(divide_up(slices.size(), turns))};
  for (int turn = 0; turn < turns; ++turn) {
    const Range part = share_of(slices.size(), turn, turns);
    const auto run_part = [each = run, slab = Range{slices.begin + part.begin, slices.begin + part.end}](
                              sched::TaskContext& context) { each(context, slab); };
    turn_by_turn.add({.name = name,
                      .run = run_part,
                      .kind = sched::TaskKind::kYielding,
                      .work = work_per_slice * part.size()},
                     turn == 0 ? std::vector<int>() : std::vector{turn - 1});
  }
  return turn_by_turn;
}

std::vector<sched::TaskGraph> SlabWork::graphs(const sched::Scheduler& scheduler, int slices) const {
  std::vector<sched::TaskGraph> all;
  for (const DeviceShare& share : share_out(scheduler, slices)) {
    const sched::MemoryUse use = scheduler.memory_use(share.device);
    all.push_back(graph(share.slices, std::min(use.most_job_bytes, use.capacity_bytes - use.scan_bytes)));
    all.back().device = share.device;
  }
  return all;
}

SlabWork backprojection_work(const tomo::ReconstructionPlan& plan, const tomo::Problem& problem,
                             std::function<ArrayView<float>()> volume) {
  const auto build = [&plan, &problem, volume = std::move(volume)](sched::TaskContext& context,
                                                                   Range slices) {
    tomo::SlabBuilder builder(context.stream(), plan, problem.calibration, problem.has_floats(), slices);
    for (int first = 0; first < plan.views.count(); first += plan.batch_views()) {
      const auto batch =
          std::span(problem.counts).subspan(first, std::min(plan.batch_views(), plan.views.count() - first));
      builder.add(first, batch);
      context.report_progress((1.0 * first + batch.size()) / plan.views.count());
    }
    builder.finish(volume());
  };
  // Counting the defects once is enough.
  const std::size_t fixed_bytes = tomo::SlabBuilder::device_bytes(plan, problem.calibration, 0);
  const std::size_t slice_bytes = tomo::SlabBuilder::device_bytes(plan, problem.calibration, 1) - fixed_bytes;
  return {"backproject", 1.0 * plan.plane().area() * plan.views.count(),
          [=](int slices) { return fixed_bytes + slice_bytes * slices; }, build};
}

void add_features(sched::Scheduler& scheduler, const tomo::ReconstructionPlan& plan, tomo::Result& result,
                  const JobWatch& watch, double from) {
  if (!plan.options.has_features) return;
  result.contrast = zeros_in_huge_pages(plan.grid.voxels());
  result.gradient = zeros_in_huge_pages(plan.grid.voxels());
  const SlabWork work{"features", 1.0 * plan.plane().area(),
                      [&](int slices) { return feature_device_bytes(plan, slices); },
                      [&](sched::TaskContext& context, Range slices) {
                        take_features(context.stream(), plan, slices, result);
                      }};
  run_all(scheduler, work.graphs(scheduler, plan.grid.size[2]), watch, from);
  result.spots = find_spots(plan, result.contrast);
}

}  // namespace tactus::tools
