#pragma once

#include "kernels/analysis/wall_geometry.hpp"

namespace tactus::analysis {

/// A frame's walls. All floats, so that it can leave a stage as an array. Without a wall, all but `found` and
/// `quality` are NaN.
struct WallTrack {
  static constexpr int kPoints = 48;
  enum Wall { kInner, kOuter, kWalls };

  float found;  ///< 1 or 0
  float quality;
  float area_px2[kWalls];  ///< inside the polygon of each wall's points
  float area_mm2[kWalls];  ///< NaN if the size of a pixel is unknown
  /// Clockwise on a screen, from the right of the centre.
  Point points[kWalls][kPoints];
};

}  // namespace tactus::analysis
