// The discrete Fourier transform between simultaneous slices and their partitions. It acts on each pixel or
// frequency alone, so it may come anywhere between the transforms of the images.
#pragma once

#include "kernels/complex.hpp"

namespace tactus {

struct SliceMatrix {
  static constexpr int kMostSlices = 5;

  int slices;
  Complex entries[kMostSlices][kMostSlices];

  /// Slice s of M has the phase exp(−2πi p s / M) in partition p.
  static SliceMatrix to_partitions(int slices) { return fourier(slices, -1, 1); }
  /// This is the inverse, so the two together keep the scale of a convolution between them.
  static SliceMatrix to_slices(int slices) { return fourier(slices, 1, 1 / static_cast<float>(slices)); }

 private:
  static SliceMatrix fourier(int slices, int sign, float scale) {
    SliceMatrix matrix{slices, {}};
    for (int row = 0; row < slices; ++row) {
      for (int column = 0; column < slices; ++column) {
        const float turns = static_cast<float>(sign * row * column) / static_cast<float>(slices);
        matrix.entries[row][column] = phasor(turns) * scale;
      }
    }
    return matrix;
  }
};

/// Multiplies values [group][slice][element] by the matrix, in place. It runs over {elements, groups}.
struct MixSlices {
  SliceMatrix matrix;
  int elements;
  Complex* values;

  TACTUS_PORTABLE void operator()(int element, int group) const {
    constexpr int kMost = SliceMatrix::kMostSlices;
    Complex* own = values + group * matrix.slices * elements + element;
    Complex before[kMost];
    TACTUS_UNROLL
    for (int slice = 0; slice < kMost; ++slice)
      before[slice] = slice < matrix.slices ? own[slice * elements] : Complex{};
    TACTUS_UNROLL
    for (int row = 0; row < kMost; ++row) {
      if (row >= matrix.slices) continue;
      Complex sum{};
      TACTUS_UNROLL
      for (int slice = 0; slice < kMost; ++slice) sum += matrix.entries[row][slice] * before[slice];
      own[row * elements] = sum;
    }
  }
};

}  // namespace tactus
