// The phantom's vessel or target, in pixels.
#pragma once

#include <functional>
#include <vector>

#include "tools/simulate/mri/contrast.hpp"

namespace tactus::tools {

struct RoundPart {
  RoundPart(const SeenSlice& slice, double time_frames);

  /// Returns an image [y][x] of a profile, which takes the share of the radius and counts as 0 beyond it.
  /// Each pixel is the mean over its area.
  std::vector<float> draw(const std::function<double(double)>& profile) const;

  int matrix;
  double x_px;
  double y_px;
  double radius_px;
};

}  // namespace tactus::tools
