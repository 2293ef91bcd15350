// A tomographic scan of any size, made in a moment.
#pragma once

#include "recon/tomo/ellipsoid_phantom.hpp"

namespace tactus::tools {

struct SpinShape {
  int views;
  Extent matrix;
  std::array<int, 3> size;
  bool is_parallel = false;
  bool has_metal = false;      ///< a steel pin on the axis
  double hardening = 0;        ///< as the setting of that name undoes it
  double uniform_scatter = 0;  ///< as a share of the level of air
};

/// Simulates a C-arm's short scan, or half a turn of parallel beams. The phantom is round about the axis, so
/// one view is computed, and each gets its own copy.
struct SimulatedSpin {
  explicit SimulatedSpin(const SpinShape& shape);

  /// Returns the RMS error inside the phantom and away from its edges, as a share of water's attenuation.
  double error(const VoxelGrid& grid, const float* voxels) const;

  std::vector<tomo::Ellipsoid> phantom;
  std::vector<float> transmission;
  tomo::Problem problem;
  tomo::Options options;
};

}  // namespace tactus::tools
