#pragma once

#include "kernels/math/volume.hpp"

namespace tactus::io {

/// If `volume` has the voxels of `grid` with axes swapped or reversed, as a NIfTI copy of a DICOM series has,
/// puts them into the order of `grid`. True if it has changed.
bool reorder_voxels_like(const VoxelGrid& grid, Volume& volume);

}  // namespace tactus::io
