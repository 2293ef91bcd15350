// What SIRT and the reduction of metal need to cast rays through a volume.
#pragma once

#include "kernels/cpu/host_rows.hpp"
#include "kernels/registration/density_volume.hpp"
#include "recon/tomo/row_views.hpp"

namespace tactus::tomo {

/// Adds the empty voxel on every side that a RayCaster needs.
inline VoxelGrid with_frame(VoxelGrid grid) {
  for (int axis = 0; axis < 3; ++axis) {
    grid.size[axis] += 2;
    grid.origin = grid.origin - grid.steps[axis];
  }
  return grid;
}

/// Gives each voxel of the grid value(i, j, k), and puts an empty frame around them.
template <class Value>
DensityVolume framed_volume(Stream& stream, const VoxelGrid& grid, const Value& value) {
  DensityVolume volume{with_frame(grid), nullptr};
  volume.voxels = std::make_unique_for_overwrite<DensityVolume::Voxel[]>(volume.grid.voxels());
  const int width = grid.size[0];
  const int rows = grid.size[1] + 2;
  cpu::for_each_row(stream, rows * (grid.size[2] + 2), width, [&](int row) {
    const int j = row % rows - 1;
    const int k = row / rows - 1;
    DensityVolume::Voxel* voxels = volume.row(j + 1, k + 1);
    std::fill_n(voxels, width + 2, 0);
    if (j < 0 || j == grid.size[1] || k < 0 || k == grid.size[2]) return;
    for (int i = 0; i < width; ++i) voxels[i + 1] = value(i, j, k);
  });
  return volume;
}

inline RayCone cone_through(const VoxelGrid& grid, ViewGeometry view, Extent matrix, bool is_parallel) {
  const Transform to_voxels = inverse(placement(grid));
  if (!is_parallel) return RayCone::of(view, matrix, to_voxels);
  // Floats cannot hold a source that is far away, so the rays start just outside the volume.
  const Vec3<double> ray = unit(view.detector - view.source);
  const Millimetres first_pixel = pixel_position(view, matrix, 0, 0);
  const double reach_mm = length(centre_of(grid) - grid.origin) + length(view.detector - first_pixel) * 2;
  view.source = first_pixel + ray * (dot(centre_of(grid) - first_pixel, ray) - reach_mm);
  RayCone cone = RayCone::of(view, matrix, to_voxels);
  cone.to_first_pixel = to_floats(move_direction(to_voxels, ray));
  cone.is_parallel = true;
  return cone;
}

}  // namespace tactus::tomo
