// A smooth field of displacements, and the sampling of an image along it.
#pragma once

#include "kernels/extent.hpp"
#include "kernels/math/pixel_math.hpp"

namespace tactus {

/// What is now at a pixel was this far from it in the reference image, in pixels.
struct Displacement {
  float x;
  float y;
};

/// A place between samples: the sample before it, and the distance from that.
struct Between {
  int before;
  float rest;

  /// Holds for places above −1024, and unlike floorf is vectorized everywhere.
  TACTUS_PORTABLE static Between at(float place) {
    const int before = static_cast<int>(place + 1024) - 1024;
    return {before, place - static_cast<float>(before)};
  }
};

/// A displacement at the centre of each square cell of an image.
struct MotionGrid {
  const Displacement* vectors;
  Extent cells;
  float cells_per_px;

  /// Interpolates linearly, and is constant beyond the outermost centres.
  TACTUS_PORTABLE Displacement at(float x, float y) const {
    const float u = clamped((x + 0.5F) * cells_per_px - 0.5F, 0.0F, cells.width - 1.0F);
    const float v = clamped((y + 0.5F) * cells_per_px - 0.5F, 0.0F, cells.height - 1.0F);
    const int left = static_cast<int>(u);
    const int top = static_cast<int>(v);
    return mixed_from(left, top, u, v);
  }

  /// Likewise, but continues the slope beyond the outermost centres, as a turn does.
  TACTUS_PORTABLE Displacement extrapolated_at(float x, float y) const {
    const float u = clamped((x + 0.5F) * cells_per_px - 0.5F, -0.5F, cells.width - 0.5F);
    const float v = clamped((y + 0.5F) * cells_per_px - 0.5F, -0.5F, cells.height - 0.5F);
    return mixed_from(larger(smaller(static_cast<int>(u), cells.width - 2), 0),
                      larger(smaller(static_cast<int>(v), cells.height - 2), 0), u, v);
  }

  TACTUS_PORTABLE Displacement mixed_from(int left, int top, float u, float v) const {
    const int right = smaller(left + 1, cells.width - 1);
    const auto mixed = [](const Displacement& a, const Displacement& b, float share) TACTUS_INLINE_LAMBDA {
      return Displacement{a.x + share * (b.x - a.x), a.y + share * (b.y - a.y)};
    };
    const auto in_row = [&](int row) TACTUS_INLINE_LAMBDA {
      return mixed(vectors[row * cells.width + left], vectors[row * cells.width + right], u - left);
    };
    return mixed(in_row(top), in_row(smaller(top + 1, cells.height - 1)), v - top);
  }
};

/// Keys's cubic convolution, which leaves an image as it is at whole pixels.
struct CubicSampler {
  const float* pixels;
  Extent matrix;
  /// −0.5 is the most exact. A steeper one makes up for the blur of an image that is moved again and again.
  float slope = -0.5F;

  TACTUS_PORTABLE void weigh(float rest, float (&weights)[4]) const {
    const float other = 1 - rest;
    weights[0] = slope * rest * other * other;
    weights[3] = slope * rest * rest * other;
    weights[1] = other * other * (1 + 2 * rest) - weights[3];
    weights[2] = rest * rest * (1 + 2 * other) - weights[0];
  }

  /// Beyond the image, its border pixels are repeated.
  TACTUS_PORTABLE float operator()(int x, int y, Displacement moved) const {
    const Between across = Between::at(moved.x);
    const Between down = Between::at(moved.y);
    float in_x[4];
    float in_y[4];
    weigh(across.rest, in_x);
    weigh(down.rest, in_y);
    float sum = 0;
    TACTUS_UNROLL
    for (int j = 0; j < 4; ++j) {
      const int row = clamped(y + down.before + j - 1, 0, matrix.height - 1) * matrix.width;
      float of_row = 0;
      TACTUS_UNROLL
      for (int i = 0; i < 4; ++i)
        of_row += in_x[i] * pixels[row + clamped(x + across.before + i - 1, 0, matrix.width - 1)];
      sum += in_y[j] * of_row;
    }
    return sum;
  }
};

}  // namespace tactus
