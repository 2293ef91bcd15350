#pragma once

#include <vector>

#include "recon/registration/registration.hpp"

namespace tactus::registration {

/// One scale of the search.
struct Level {
  int binning;  ///< is the views' binning
  Extent matrix;
  double pixel_mm;  ///< is a pixel's size at the volume
  const DensityVolume* volume;
  int optimizers;
  double ray_samples;  ///< an estimate
};

inline constexpr int kScatteredPosesPerCandidate = 64;

/// Returns the levels from coarse to fine. Throws if sizes disagree, or an option is out of range.
std::vector<Level> plan_levels(const Problem& problem, const Options& options);

}  // namespace tactus::registration
