// What SIRT and the reduction of metal need to cast rays through a volume.
#pragma once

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
