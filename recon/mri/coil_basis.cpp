#include "recon/mri/coil_basis.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/mri/coil_model.hpp"

namespace tactus::mri {

std::vector<float> coil_basis(int size, int support) {
  constexpr double kSpanInSupports = 1.25;
  // The published weight counts cycles per pixel, but finer pixels do not make a coil rougher.
  constexpr int kFinestPixels = 256;

  const double span = kSpanInSupports * support;
  const int first = size / 2 - support / 2;
  std::vector<float> basis(kModes * size);
  for (int mode = 0; mode < kModes; ++mode) {
    const double frequency = mode / (2 * kSpanInSupports * std::min(support, kFinestPixels));
    const double amplitude =
        std::pow(1 + 220 * frequency * frequency, -16) * std::sqrt((mode == 0 ? 1 : 2) / span);
    for (int pixel = 0; pixel < support; ++pixel) {
      const double position = 0.5 + (pixel + 0.5 - 0.5 * support) / span;
      basis[mode * size + first + pixel] = amplitude * std::cos(std::numbers::pi * mode * position);
    }
  }
  return basis;
}

}  // namespace tactus::mri
