// The arguments and results of CoilOperator. All pointers are to device memory.
#pragma once

#include "kernels/complex.hpp"

namespace tactus {

/// Sensitivities are smooth, so this many basis functions along each axis describe them.
inline constexpr int kModes = 16;
inline constexpr int kModesPerCoil = kModes * kModes;
/// The images that hold a point spread function; see CoilOperator::set_point_spread.
inline constexpr int kQuadrants = 2;

/// The unknowns of nonlinear inversion are one vector: the images [frame][y][x], then the modes
/// [coil][slice][y][x].
struct CoilModel {
  int size;
  int coils;
  const float* basis_x;  ///< [mode][pixel]
  const float* basis_y;
  int frames = 1;  ///< share the coils, and each has its own image and sampling
  /// So many consecutive frames are slices that were excited together. Each slice has its own sensitivities,
  /// and the sampling of their frame p is that of partition p; see SliceMatrix.
  int slices = 1;

  TACTUS_PORTABLE int pixels() const { return size * size; }
  TACTUS_PORTABLE int modes() const { return coils * slices * kModesPerCoil; }
  TACTUS_PORTABLE int unknowns() const { return frames * pixels() + modes(); }
  /// Returns where the modes of a coil begin, as a frame sees it.
  TACTUS_PORTABLE int first_mode(int coil, int frame) const {
    return (coil * slices + frame % slices) * kModesPerCoil;
  }
  /// Takes a pixel of images [slice][y][x] to the first coil's in an array [slice][coil][y][x].
  TACTUS_PORTABLE int in_first_coil(int i) const {
    return slices == 1 ? i : i + i / pixels() * (coils - 1) * pixels();
  }
};

struct OperatorInput {
  const Complex* image;  ///< ρ, [frame][y][x]; null holds the coils fixed, which saves the modes' work
  const Complex* sensitivities;  ///< c, [slice][coil][y][x]
  const Complex* image_step;     ///< δρ
  const Complex* mode_step;      ///< δc as modes, or null for none
  const Complex* data;           ///< [frame][coil][y][x], or null for none
  const float* data_scale;       ///< multiplies `data`
};

/// A vector of unknowns whose last additions are left to the kernel that uses it, which saves a pass.
struct PartialSums {
  struct Section {
    const Complex* parts;  ///< [part][element]
    int part_count;
    int elements;
  };
  Section image;
  Section modes;

  TACTUS_PORTABLE Complex operator()(int i) const {
    const bool in_image = i < image.elements;
    const Section section = in_image ? image : modes;
    const Complex* first = section.parts + (in_image ? i : i - image.elements);
    return sum_of(section.part_count, [&](int part) { return first[part * section.elements]; });
  }
};

/// The point spread function is Hermitian, so its transform is the real part of that of its half with dy ≥ 0,
/// if rows with dy > 0 count twice. This weight also normalizes the convolution's pair of FFTs.
TACTUS_PORTABLE float point_spread_row_weight(int dy, int size) {
  return (dy == 0 ? 0.25F : 0.5F) / static_cast<float>(size * size);
}

/// Moves the spectrum of a padded line by half the line's length, forwards: value · (−i)^frequency.
template <class Value>
TACTUS_PORTABLE Value advance_half_line(const Value& value, int frequency) {
  const Value turned = (frequency & 1) != 0 ? Value{value.im, -value.re} : value;
  return (frequency & 2) != 0 ? Value{-turned.re, -turned.im} : turned;
}

}  // namespace tactus
