#include "tools/simulate/mri/round_part.hpp"

#include <cmath>

namespace tactus::tools {

RoundPart::RoundPart(const SeenSlice& slice, double time_frames) : matrix(slice.matrix) {
  const mri::Ellipse part = *slice.phantom.true_slice(time_frames).round_part;
  const int centre_px = matrix / 2;
  x_px = centre_px + matrix * part.x;
  y_px = centre_px + matrix * part.y;
  radius_px = matrix * part.half_width;
}

std::vector<float> RoundPart::draw(const std::function<double(double)>& profile) const {
  constexpr int kPointsASide = 8;
  const auto offset_px = [](int point) { return (point + 0.5) / kPointsASide - 0.5; };
  std::vector<float> image(matrix * matrix);
  for (int y = 0; y < matrix; ++y) {
    for (int x = 0; x < matrix; ++x) {
      if (std::max(std::abs(x - x_px), std::abs(y - y_px)) > radius_px + 0.5) continue;
      double sum = 0;
      for (int point = 0; point < kPointsASide * kPointsASide; ++point) {
        const double distance_px = std::hypot(x + offset_px(point % kPointsASide) - x_px,
                                              y + offset_px(point / kPointsASide) - y_px);
        if (distance_px < radius_px) sum += profile(distance_px / radius_px);
      }
      image[y * matrix + x] = sum / (kPointsASide * kPointsASide);
    }
  }
  return image;
}

}  // namespace tactus::tools
