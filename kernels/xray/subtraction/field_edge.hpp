#pragma once

#include "kernels/extent.hpp"
#include "kernels/math/pixel_math.hpp"

namespace tactus {

/// The open field is convex, so rays from its centre describe it. They pass through evenly spaced points of a
/// square, and a distance is the larger of its two components, which needs no trigonometry.
struct FieldEdge {
  static constexpr int kRaysOfSide = 192;
  static constexpr int kRays = 4 * (kRaysOfSide + 1);
  /// This is the reach of a ray that meets no collimator.
  static constexpr float kUnbounded = 1e5F;

  float centre_x;
  float centre_y;
  float reach_px[kRays];  ///< is where the penumbra begins

  /// Returns the share of the way from the centre to (x, y) that is open. It is 1 within the field.
  TACTUS_PORTABLE float open_share(float x, float y) const {
    const float dx = x - centre_x;
    const float dy = y - centre_y;
    const bool is_upright = fabsf(dy) > fabsf(dx);
    const float along = is_upright ? dy : dx;
    const float distance = larger(fabsf(along), 1e-3F);
    const float place =
        clamped(((is_upright ? dx : dy) / distance + 1) * (kRaysOfSide / 2.0F), 0.0F, kRaysOfSide - 1e-3F);
    const int before = static_cast<int>(place);
    const int ray = ((is_upright ? 2 : 0) + (along > 0 ? 1 : 0)) * (kRaysOfSide + 1) + before;
    const float reach = reach_px[ray] + (place - before) * (reach_px[ray + 1] - reach_px[ray]);
    return smaller(reach / distance, 1.0F);
  }

  TACTUS_PORTABLE bool contains(Extent matrix, float x, float y) const {
    const float within_image = smaller(smaller(x, matrix.width - 1 - x), smaller(y, matrix.height - 1 - y));
    return smaller(within_image + 1.5F, open_share(x, y)) >= 1;
  }
};

/// A straight edge of a blade that lets much radiation through.
struct Blade {
  static constexpr int kAngles = 180;
  static constexpr int kDistances = 48;

  float normal_x;  ///< points out of the field
  float normal_y;
  float distance_px;  ///< is from the image's centre to where the penumbra begins
  float score;        ///< is 0 if there is no such edge
};

}  // namespace tactus
