// Spreading the slices of a volume over a scheduler's devices.
#pragma once

#include "recon/tomo/plan.hpp"
#include "tools/jobs/tomo/reconstruction.hpp"

namespace tactus::tools {

/// Returns a graph of one yielding task, for any device.
sched::TaskGraph one_task(std::string name, double work, std::function<void(sched::TaskContext&)> run);

struct DeviceShare {
  int device;
  Range slices;
};

/// Gives the GPUs equal shares of the slices, or without a GPU all devices.
std::vector<DeviceShare> share_out(const sched::Scheduler& scheduler, int slices);

struct SlabWork {
  std::string name;
  double work_per_slice;
  std::function<std::size_t(int slices)> device_bytes;
  std::function<void(sched::TaskContext&, Range slices)> run;

  /// Works in as few turns as fit `most_bytes`.
  sched::TaskGraph graph(Range slices, std::size_t most_bytes = SIZE_MAX) const;
  /// Makes a graph for each device.
  std::vector<sched::TaskGraph> graphs(const sched::Scheduler& scheduler, int slices) const;
};

/// Does FDK or tomosynthesis. The arguments have to outlive the work. `volume` is asked only when a slab is
/// ready.
SlabWork backprojection_work(const tomo::ReconstructionPlan& plan, const tomo::Problem& problem,
                             std::function<ArrayView<float>()> volume);

/// Adds the features and the spots, if the plan asks for them.
void add_features(sched::Scheduler& scheduler, const tomo::ReconstructionPlan& plan, tomo::Result& result,
                  const JobWatch& watch, double from = 0);

}  // namespace tactus::tools
