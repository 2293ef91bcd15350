// The portable kernels between the library calls of the general AdjointNufft and CoilOperator. Images sit on
// their padded grids with the centre at cell 0. Maps over coils or channels stack them along y.
#pragma once

#include "kernels/mri/coil_model.hpp"

namespace tactus {

/// The index, on stacked padded grids, of a pixel of stacked images.
TACTUS_PORTABLE int padded_index(int x, int stacked_y, int size) {
  const int cells = 2 * size;
  const int row = stacked_y / size * cells + wrap(stacked_y % size - size / 2, cells);
  return row * cells + wrap(x - size / 2, cells);
}

struct CropAndCorrect {
  int size;
  const Complex* grids;
  const float* correction;
  Complex* images;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    images[y * size + x] = grids[padded_index(x, y, size)] * (correction[x] * correction[y % size]);
  }
};

/// Writes a basis as complex matrices, [mode][pixel] and then its transpose.
struct BasisAsMatrices {
  int size;
  const float* basis;
  Complex* matrices;

  TACTUS_PORTABLE void operator()(int pixel, int mode) const {
    const Complex value{basis[mode * size + pixel], 0};
    matrices[mode * size + pixel] = value;
    matrices[(size + pixel) * kModes + mode] = value;
  }
};

/// Places the point spread function's quadrants. It runs over the whole padded grid.
struct PlacePointSpread {
  int size;
  const Complex* quadrants;
  Complex* grid;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const int source = x < size ? (size + y) * size + x : y * size + x - size;
    grid[y * 2 * size + x] = y < size ? quadrants[source] * point_spread_row_weight(y, size) : Complex{};
  }
};

/// c·δρ + ρ·δc, onto cleared grids.
struct PadDerivative {
  int size;
  OperatorInput input;
  const Complex* sensitivity_step;
  Complex* grids;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const int pixel = y % size * size + x;
    Complex value = input.sensitivities[y * size + x] * input.image_step[pixel];
    if (input.mode_step != nullptr) value += input.image[pixel] * sensitivity_step[y * size + x];
    grids[padded_index(x, y, size)] = value;
  }
};

struct MultiplyByTransfer {
  int cells;  ///< counts the cells of one grid
  const Complex* transfer;
  Complex* grids;

  TACTUS_PORTABLE void operator()(int cell, int coil) const {
    grids[coil * cells + cell] = grids[coil * cells + cell] * transfer[cell].re;
  }
};

struct CropAdjointDerivative {
  int size;
  OperatorInput input;
  const Complex* grids;
  Complex* image_parts;
  Complex* sensitivity_parts;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const int index = y * size + x;
    Complex value = grids[padded_index(x, y, size)];
    if (input.data != nullptr) value = value - input.data[index] * *input.data_scale;
    image_parts[index] = conj(input.sensitivities[index]) * value;
    sensitivity_parts[index] = conj(input.image[y % size * size + x]) * value;
  }
};

}  // namespace tactus
