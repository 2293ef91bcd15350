#include "recon/registration/features.hpp"

#include <cmath>

#include "kernels/cpu/host_rows.hpp"

namespace tactus::registration {
namespace {

bool counts_with_neighbours(const View& view, int pixel) {
  for (const int middle : {pixel - view.matrix.width, pixel, pixel + view.matrix.width}) {
    if (!view.counts(middle - 1) || !view.counts(middle) || !view.counts(middle + 1)) return false;
  }
  return true;
}

/// The square of the mean root of the gradients' lengths, which neither instruments nor empty air rule.
float usual_length(Stream& stream, const std::vector<TargetPixel>& pixels, Extent matrix) {
  std::vector<std::pair<double, int>> rows(matrix.height);
  cpu::for_each_row(stream, matrix.height, matrix.width, [&](int y) {
    for (int pixel = y * matrix.width; pixel < (y + 1) * matrix.width; ++pixel) {
      rows[y].first += std::sqrt(std::sqrt(pixels[pixel].features.energy()));
      rows[y].second += pixels[pixel].counts ? 1 : 0;
    }
  });
  double roots = 0;
  int count = 0;
  for (const auto& [row_roots, row_count] : rows) {
    roots += row_roots;
    count += row_count;
  }
  return static_cast<float>(std::pow(roots / std::max(count, 1), 2));
}

}  // namespace

std::vector<TargetPixel> features_of(Stream& stream, const View& view, Measure measure) {
  const Extent matrix = view.matrix;
  std::vector<TargetPixel> pixels(matrix.area());
  cpu::for_each_row(stream, matrix.height - 2, 4 * matrix.width, [&](int row) {
    for (int pixel = (row + 1) * matrix.width + 1; pixel < (row + 2) * matrix.width - 1; ++pixel) {
      if (counts_with_neighbours(view, pixel))
        pixels[pixel] = {Features::at(&view.line_integrals[pixel], matrix.width, measure), true};
    }
  });
  if (measure != Measure::kEdgeCorrelation) return pixels;
  constexpr float kKneeInUsualLengths = 1.5;
  const float knee = kKneeInUsualLengths * usual_length(stream, pixels, matrix);
  if (!std::isnormal(knee * knee)) return pixels;
  cpu::for_each_row(stream, matrix.height, matrix.width, [&](int y) {
    for (int pixel = y * matrix.width; pixel < (y + 1) * matrix.width; ++pixel)
      pixels[pixel].features = pixels[pixel].features.saturated(knee);
  });
  return pixels;
}

View details_of(const View& view) {
  constexpr int kRadius = 2;
  const auto [width, height] = view.matrix;
  View details = view;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      if (!view.counts(y * width + x)) continue;
      // Pixels count in opposite pairs, so an even slope vanishes beside a border or a mask too.
      float sum = 0;
      int pairs = 0;
      const int reach_x = std::min({kRadius, x, width - 1 - x});
      const int reach_y = std::min({kRadius, y, height - 1 - y});
      for (int down = 0; down <= reach_y; ++down) {
        for (int across = down == 0 ? 0 : -reach_x; across <= reach_x; ++across) {
          const int one = (y + down) * width + x + across;
          const int other = (y - down) * width + x - across;
          if (!view.counts(one) || !view.counts(other)) continue;
          sum += view.line_integrals[one] + view.line_integrals[other];
          ++pairs;
        }
      }
      details.line_integrals[y * width + x] -= sum / (2 * pairs);
    }
  }
  return details;
}

float drr_knee(double pixel_mm) {
  constexpr double kSobelGain = 8;
  constexpr double kUsualSlope =
      1.2;  // millimetres of water for each millimetre across, in a body of any size
  return static_cast<float>(kSobelGain * kUsualSlope * pixel_mm);
}

}  // namespace tactus::registration
