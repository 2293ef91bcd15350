// Spreading the slices of a volume over a scheduler's devices, and waiting for them.
#pragma once

#include "protocols/jobs/tomo_job.hpp"
#include "recon/tomo/plan.hpp"

namespace tactus::protocols {

struct DeviceShare {
  int device;
  Range slices;
};

/// Equal shares for the GPUs, or without any for all devices.
std::vector<DeviceShare> share_out(const sched::Scheduler& scheduler, int slices);

struct SlabWork {
  std::string name;
  double work_per_slice;
  std::function<std::size_t(int slices)> device_bytes;
  std::function<void(sched::TaskContext&, Range slices)> run;

  /// In as few turns as fit `most_bytes`.
  sched::TaskGraph graph(Range slices, std::size_t most_bytes = SIZE_MAX) const;
  /// One for each device.
  std::vector<sched::TaskGraph> graphs(const sched::Scheduler& scheduler, int slices) const;
};

/// FDK or tomosynthesis. The arguments have to outlive the work. `volume` is asked only when a slab is ready.
SlabWork backprojection_work(const tomo::ReconstructionPlan& plan, const tomo::Problem& problem,
                             std::function<ArrayView<float>()> volume);

/// Runs the graphs side by side, and returns when all have ended. The first failure ends the others, and is
/// thrown. Their progress is the job's between `from` and `to`.
void run_all(sched::Scheduler& scheduler, std::vector<sched::TaskGraph> graphs, const JobWatch& watch,
             double from = 0, double to = 1);

/// Adds the features and the spots, if the plan asks for them.
void add_features(sched::Scheduler& scheduler, const tomo::ReconstructionPlan& plan, tomo::Result& result,
                  const JobWatch& watch, double from = 0);

}  // namespace tactus::protocols
