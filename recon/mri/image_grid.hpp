#pragma once

#include "kernels/extent.hpp"

namespace tactus::mri {

/// Three nested rectangles of the same pixels, which share their centre, pixel N / 2.
struct ImageGrid {
  Extent matrix;   ///< the field of view that is shown
  Extent support;  ///< where there may be signal
  int size;        ///< the side of the square arrays, one at which FFTs are fast

  Extent square() const { return {size, size}; }

  /// Kernels index with int, which holds the padded grids of 66 channels of this size.
  static constexpr int kLargestSize = 2048;

  /// `scale_x` and `scale_y` are the support in fields of view, at least 1.
  static ImageGrid around(Extent matrix, float scale_x = 1, float scale_y = 1);
};

}  // namespace tactus::mri
