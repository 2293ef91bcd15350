// Speckle-reducing anisotropic diffusion (Yu and Acton, IEEE TIP 11:1260, 2002). With the differences d to a
// pixel's four neighbours, and their mean m:
//
//   q² = (Σd² / 2 − (Σd)² / 16) / m²,   c = min(1, 1 / (1 + (q² − q₀²) / (q₀² (1 + q₀²))))
//
// Two neighbours exchange in proportion to the mean of their c. The paper takes that of the lower or right
// one, which moves edges. Tested by tools/selftest/wall_cases.cpp.
#pragma once

#include <cfloat>

#include "kernels/extent.hpp"
#include "kernels/math/pixel_math.hpp"
#include "kernels/sums.hpp"

namespace tactus::analysis {

/// Mirrored at its border. What is negative or not finite counts as 0.
template <bool NearBorder = true>
struct SpeckledImage {
  Extent matrix;
  const float* pixels;

  TACTUS_PORTABLE float operator()(int x, int y) const {
    if constexpr (NearBorder) {
      x = mirrored(x, matrix.width);
      y = mirrored(y, matrix.height);
    }
    const float value = pixels[y * matrix.width + x];
    return larger(value < FLT_MAX ? value : 0.0F, 0.0F);
  }

  /// q². It divides before it squares, so that no scale of the image overflows.
  TACTUS_PORTABLE float variation(int x, int y) const {
    const SpeckledImage& at = *this;
    const float centre = at(x, y);
    const float around[] = {at(x - 1, y), at(x + 1, y), at(x, y - 1), at(x, y + 1)};
    const float mean = (around[0] + around[1] + around[2] + around[3]) / 4;
    const float scale = 1 / larger(larger(mean, 1e-6F * centre), FLT_MIN);
    float squares = 0;
    TACTUS_UNROLL
    for (const float neighbour : around) squares += squared((neighbour - centre) * scale);
    return squares / 2 - squared((mean - centre) * scale);
  }

 private:
  TACTUS_PORTABLE static int mirrored(int index, int size) {
    return clamped(smaller(larger(index, -1 - index), 2 * size - 1 - index), 0, size - 1);
  }
};

/// q₀² without a region that someone has marked as uniform: the geometric mean of q², which edges hardly
/// raise, weighted by brightness, so that an empty background does not count.
struct MeasureSpeckle {
  static constexpr int kStride = 3;
  SpeckledImage<> image;
  float* speckle_variance;

  TACTUS_PORTABLE int columns() const { return divide_up(image.matrix.width, kStride); }
  TACTUS_PORTABLE int count() const { return columns() * divide_up(image.matrix.height, kStride); }

  TACTUS_PORTABLE Sums<2> operator()(int index) const {
    const int x = index % columns() * kStride;
    const int y = index / columns() * kStride;
    return {{image(x, y), image(x, y) * octaves(clamped(image.variation(x, y), 1e-6F, 4.0F))}};
  }

  TACTUS_PORTABLE void finish(const Sums<2>& sums) const {
    // In uniform noise of relative variance v, that mean is about 2 v.
    *speckle_variance = sums.value[0] > 0 ? exp2f(sums.value[1] / sums.value[0]) / 2 : 1;
  }
};

template <bool NearBorder>
struct DiffuseSpeckle {
  static constexpr int kReach = 2;
  static constexpr float kTimeStep = 0.5F;  ///< at 1, a chequerboard would never fade
  SpeckledImage<NearBorder> image;
  const float* speckle_variance;
  float decay;  ///< is the factor by which that variance has fallen by this step
  int left;
  int top;
  float* result;

  TACTUS_PORTABLE float conductance(int x, int y) const {
    const float speckle = *speckle_variance * decay;
    return smaller(speckle * (1 + speckle) / (squared(speckle) + image.variation(x, y)), 1.0F);
  }

  TACTUS_PORTABLE void operator()(int column, int row) const {
    const int x = left + column;
    const int y = top + row;
    const float centre = image(x, y);
    const float own = conductance(x, y);
    const auto inflow = [&](int from_x, int from_y) TACTUS_INLINE_LAMBDA {
      return (own + conductance(from_x, from_y)) / 2 * (image(from_x, from_y) - centre);
    };
    const float total = inflow(x - 1, y) + inflow(x + 1, y) + inflow(x, y - 1) + inflow(x, y + 1);
    result[y * image.matrix.width + x] = centre + kTimeStep / 4 * total;
  }
};

}  // namespace tactus::analysis
