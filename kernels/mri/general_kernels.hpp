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

/// Places the point spread functions' quadrants. It runs over the frames' whole padded grids.
struct PlacePointSpread {
  int size;
  const Complex* quadrants;
  Complex* grids;

  TACTUS_PORTABLE void operator()(int x, int stacked_y) const {
    const int y = stacked_y % (2 * size);
    const int source = x < size ? (size + stacked_y) * size + x : stacked_y * size + x - size;
    grids[stacked_y * 2 * size + x] =
        y < size ? quadrants[source] * point_spread_row_weight(y, size) : Complex{};
  }
};

/// Where a pixel of images that are stacked by [frame][coil] lies in the other arrays.
struct StackedPixel {
  int of_coils;
  int of_frames;

  TACTUS_PORTABLE StackedPixel(const CoilModel& model, int x, int y)
      : of_coils(y % (model.slices * model.coils * model.size) * model.size + x),
        of_frames(y / (model.coils * model.size) * model.pixels() + y % model.size * model.size + x) {}
};

/// c·δρ + ρ·δc, onto cleared grids.
struct PadDerivative {
  CoilModel model;
  OperatorInput input;
  const Complex* sensitivity_step;
  Complex* grids;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const StackedPixel pixel(model, x, y);
    Complex value = input.sensitivities[pixel.of_coils] * input.image_step[pixel.of_frames];
    if (input.mode_step != nullptr) value += input.image[pixel.of_frames] * sensitivity_step[pixel.of_coils];
    grids[padded_index(x, y, model.size)] = value;
  }
};

struct MultiplyByTransfer {
  int cells;  ///< counts the cells of one grid
  int coils;
  const Complex* transfers;
  Complex* grids;

  TACTUS_PORTABLE void operator()(int cell, int grid) const {
    grids[grid * cells + cell] = grids[grid * cells + cell] * transfers[grid / coils * cells + cell].re;
  }
};

struct CropAdjointDerivative {
  CoilModel model;
  OperatorInput input;
  const Complex* grids;
  Complex* image_parts;        ///< [coil][frame][y][x]
  Complex* sensitivity_parts;  ///< [frame][coil][y][x]

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const StackedPixel pixel(model, x, y);
    const int index = y * model.size + x;
    Complex value = grids[padded_index(x, y, model.size)];
    if (input.data != nullptr) value = value - input.data[index] * *input.data_scale;
    const int coil = y / model.size % model.coils;
    image_parts[coil * model.frames * model.pixels() + pixel.of_frames] =
        conj(input.sensitivities[pixel.of_coils]) * value;
    if (input.image != nullptr) sensitivity_parts[index] = conj(input.image[pixel.of_frames]) * value;
  }
};

/// Takes modes from the order of the images, [frame][coil], to that of the unknowns.
struct SortModesByCoil {
  CoilModel model;
  const Complex* modes;
  Complex* sorted;

  TACTUS_PORTABLE void operator()(int mode, int image) const {
    const int frame = image / model.coils;
    sorted[frame / model.slices * model.modes() + model.first_mode(image % model.coils, frame) + mode] =
        modes[image * kModesPerCoil + mode];
  }
};

}  // namespace tactus
