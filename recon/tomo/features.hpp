// The contrast and gradient volumes with which calcifications are looked for, and the spots in them. A
// tomosynthesis resolves little in depth, so its features are taken within its slices.
#pragma once

#include "recon/tomo/plan.hpp"

namespace tactus::tomo {

std::size_t feature_device_bytes(const ReconstructionPlan& plan, int slices);

/// Fills those slices of the result's features from its volume. Gives way to urgent work.
void take_features(Stream& stream, const ReconstructionPlan& plan, Range slices, Result& result);

/// Peaks of the contrast that fall off to every side, unlike edges and vessels.
std::vector<Spot> find_spots(const ReconstructionPlan& plan, const std::vector<float>& contrast);

}  // namespace tactus::tomo
