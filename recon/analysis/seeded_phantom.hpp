#pragma once

#include "kernels/math/volume.hpp"

namespace tactus::walker {

/// A lobed body of 1 in a shaded background of about 0, with Gaussian noise. The seeds are as a user draws
/// them: on the middle slice, one stroke of 1 beside the body and one of 2 inside it.
struct SeededPhantom {
  explicit SeededPhantom(std::array<int, 3> size, double noise = 0.15);

  /// The share of the voxels with another label than the truth.
  double wrong_share(const std::vector<float>& labels) const;

  Volume image;
  Volume seeds;
  std::vector<float> truth;
};

}  // namespace tactus::walker
