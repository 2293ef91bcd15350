// SIRT with ordered subsets, and no voxel below 0. Its rays are those of registration.
#pragma once

#include <functional>

#include "recon/tomo/plan.hpp"

namespace tactus::tomo {

std::size_t sirt_device_bytes(const ReconstructionPlan& plan, const Calibration& calibration);

/// Fills `volume`, in host memory. Gives way to urgent work. Progress is from 0 to 1.
void run_sirt(Stream& stream, const ReconstructionPlan& plan, const Problem& problem, ArrayView<float> volume,
              const std::function<void(double)>& report_progress);

}  // namespace tactus::tomo
