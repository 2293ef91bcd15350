#pragma once

#include "kernels/math/volume.hpp"

namespace tactus::io {

/// Puts the voxels into the order of `grid`, if `volume` has that grid's voxels with axes swapped or
/// reversed, as a NIfTI copy of a DICOM series has. Returns true if the volume has changed.
bool reorder_voxels_like(const VoxelGrid& grid, Volume& volume);

}  // namespace tactus::io
