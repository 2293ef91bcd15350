#pragma once

#include <optional>

#include "kernels/range.hpp"
#include "kernels/registration/density_volume.hpp"
#include "kernels/stream.hpp"

namespace tactus::tomo {

using VoxelBox = std::array<Range, 3>;

VoxelGrid part_of(VoxelGrid grid, const VoxelBox& box);

struct MetalMask {
  VoxelBox box;          ///< holds all metal
  DensityVolume volume;  ///< is that box with a frame: DensityVolume::kWater in metal, and 0 elsewhere
  std::ptrdiff_t voxels;
};

/// Returns nothing if no voxel is above the threshold. On the host; gives way to urgent work.
std::optional<MetalMask> metal_mask(Stream& stream, const Volume& volume, float threshold);

}  // namespace tactus::tomo
