#pragma once

#include <cstdint>
#include <memory>

#include "kernels/math/volume.hpp"

namespace tactus {

/// Attenuation relative to water's, on the host, as rays are cast through it. The outermost voxels are 0.
/// Sixteen bits halve the upload and the traffic in caches, and texture units filter them directly.
struct DensityVolume {
  using Voxel = std::uint16_t;
  static constexpr float kWater = 4000;  ///< so a count is a quarter of a Hounsfield unit
  static constexpr int kLongestSide = 4096;

  VoxelGrid grid;
  std::unique_ptr<Voxel[]> voxels;  ///< [k][j][i]

  Voxel* row(int j, int k) const {
    return voxels.get() + (std::size_t{1} * k * grid.size[1] + j) * grid.size[0];
  }
};

}  // namespace tactus
