// The kernel that puts out the coils' sensitivities.
#pragma once

#include <cfloat>

#include "kernels/complex.hpp"
#include "kernels/extent.hpp"

namespace tactus {

/// Coil images or sensitivities on a periodic grid.
struct CoilImages {
  const Complex* values;  ///< [coil][y][x]
  int coils;
  Extent grid;
  int centre_x;  ///< where the middle of the field of view lies in the grid
  int centre_y;
};

/// Crops coil images and divides them by their combination, which leaves a root sum of squares of 1. Where
/// all are zero, the first map is 1.
struct NormalizeCoils {
  CoilImages source;
  Extent matrix;
  const Complex* combined;  ///< only its phase counts
  Complex* maps;            ///< [coil][y][x] of the matrix
  int age = 0;              ///< this and `known_frames` are as in CombineCoils
  const int* known_frames = nullptr;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    if (age > 0 && age >= *known_frames) return;
    const Extent grid = source.grid;
    const int pixel = wrap(source.centre_y + y - matrix.height / 2, grid.height) * grid.width +
                      wrap(source.centre_x + x - matrix.width / 2, grid.width);
    const auto image = [&](int coil) { return source.values[coil * grid.area() + pixel]; };
    const float energy = sum_of(source.coils, [&](int coil) { return norm(image(coil)); });
    const bool has_signal = energy >= FLT_MIN && energy <= FLT_MAX;
    const int i = y * matrix.width + x;
    const Complex factor = conj(direction_of(combined[i])) * (1 / sqrtf(energy));
    for (int coil = 0; coil < source.coils; ++coil)
      maps[coil * matrix.area() + i] = has_signal ? image(coil) * factor : Complex{coil == 0 ? 1.0F : 0, 0};
  }
};

}  // namespace tactus
