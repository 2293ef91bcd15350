// Two images at falling resolutions, as logarithms, so that a change of dose only adds a constant.
#pragma once

#include "kernels/image/image_expression.hpp"
#include "kernels/xray/frame_state.hpp"

namespace tactus {

struct MotionLevel {
  Extent matrix;
  int binning;       ///< is the side of its pixels, in those of the image
  float* reference;  ///< is in octaves
  float* current;
};

/// Makes the finest level of one of the two images.
struct BinToOctaves {
  Plane image;
  Extent matrix;
  int binning;
  const FrameState* frame;
  StorePixel store;
  int first_row;
  const float* gaps;  ///< is added to the result; it may be null

  TACTUS_PORTABLE void operator()(int x, int row) const {
    const int y = first_row + row;
    const int columns = smaller(binning, matrix.width - x * binning);
    const int rows = smaller(binning, matrix.height - y * binning);
    float sum = 0;
    for (int j = 0; j < rows; ++j)
      sum += sum_of(columns, [&](int i) { return image(x * binning + i, y * binning + j); });
    const float level = octaves(larger(sum / static_cast<float>(columns * rows), 0.0F) + frame->noise_floor);
    store(x, y, gaps == nullptr ? level : level + gaps[y * store.width + x]);
  }
};

/// Filters with 1, 3, 3, 1 along both axes.
struct HalveLevel {
  MotionLevel fine;
  MotionLevel coarse;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    float reference = 0;
    float current = 0;
    TACTUS_UNROLL
    for (int tap = 0; tap < 16; ++tap) {
      const int i = tap % 4;
      const int j = tap / 4;
      const float weight = (i % 3 == 0 ? 1 : 3) * (j % 3 == 0 ? 1 : 3) * (1.0F / 64);
      const int pixel = clamped(2 * y + j - 1, 0, fine.matrix.height - 1) * fine.matrix.width +
                        clamped(2 * x + i - 1, 0, fine.matrix.width - 1);
      reference += weight * fine.reference[pixel];
      current += weight * fine.current[pixel];
    }
    coarse.reference[y * coarse.matrix.width + x] = reference;
    coarse.current[y * coarse.matrix.width + x] = current;
  }
};

}  // namespace tactus
