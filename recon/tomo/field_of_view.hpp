// What a scan sees, and the grid that it is reconstructed on.
#pragma once

#include "kernels/tomo/volume_kernels.hpp"
#include "recon/tomo/orbit.hpp"

namespace tactus::tomo {

/// The fan angles that every view reaches.
struct Fan {
  Fan(const RowViews& views, const Orbit& orbit);

  /// Then the long side measures what the short one misses, half a turn later.
  bool is_offset() const { return std::abs(long_rad) > 1.1 * short_rad; }

  double short_rad;  ///< negative if the axis is off the detector
  double long_rad;   ///< has a sign
};

/// Throws Error if FDK cannot use the views.
Orbit orbit_for_fdk(const RowViews& views);

struct Cylinder {
  /// What FDK can reconstruct.
  static Cylinder seen_from(const RowViews& views, const Orbit& orbit);
  /// Returns a cylinder as wide and as high as the middle view is at `point`.
  static Cylinder around(const Millimetres& point, const RowViews& views);

  /// Returns a unit vector at right angles to the axis.
  Vec3<double> across() const;
  FieldOfView on(const VoxelGrid& grid) const;

  Millimetres centre;
  Vec3<double> axis;
  double radius_mm;
  double half_length_mm;
};

/// What the options leave open is chosen to hold `field`. Throws UsageError if that is too large.
VoxelGrid choose_grid(const Cylinder& field, const RowViews& views, const Options& options);

/// Returns one row of a transform of voxel indices.
Affine affine_row(const Transform& transform, int row);

}  // namespace tactus::tomo
