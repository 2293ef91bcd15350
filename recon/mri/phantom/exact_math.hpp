// The phantom computes in double precision, and with none of the reconstruction's kernels.
#pragma once

#include <complex>
#include <numbers>

#include "kernels/complex.hpp"

namespace tactus::mri {

inline std::complex<double> exact_phasor(double cycles) {
  return std::polar(1.0, 2 * std::numbers::pi * cycles);
}

inline Complex to_single(std::complex<double> value) {
  return {static_cast<float>(value.real()), static_cast<float>(value.imag())};
}

/// The position of a pixel's centre along either axis.
inline double pixel_fovs(int pixel, int matrix) {
  const int centre_pixel = matrix / 2;
  return static_cast<double>(pixel - centre_pixel) / matrix;
}

}  // namespace tactus::mri
