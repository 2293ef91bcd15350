// The portable kernel that measures a frame's noise from its gridded data.
#pragma once

#include "kernels/math/pixel_math.hpp"
#include "kernels/mri/newton_kernels.hpp"

namespace tactus {

/// Finds the noise that each coil's image would have if all of k-space were measured as densely as the
/// frame's outer part. The Laplacian of the gridded data leaves mostly noise, and the point spread function
/// tells its gain for any trajectory. Edges and the strongest coils are too few to sway a geometric mean.
///
/// The same pass stores the coils' energy. It runs over a frame's pixels.
struct MeasureNoise {
  static constexpr int kRowStep = 8;

  CoilModel model;
  const Complex* data;
  const Complex* point_spread;
  const Complex* sensitivities;
  float* coil_energy;
  InversionState* state;
  float kLeastNoise, gt, gs;           // TUNE
  const Sums<3>* all_coils = nullptr;  ///< see StoreCoilSums

  int count() const { return model.pixels(); }

  /// Returns the point spread function's centre after two Laplacians.
  TACTUS_PORTABLE float laplacian_gain() const {
    const auto at = [&](int dx, int dy) {
      return point_spread[((dx < 0 ? 1 : model.size) + dy) * model.size + dx].re;
    };
    return 20 * at(0, 0) - 16 * (at(1, 0) + at(0, 1)) + 4 * (at(1, 1) + at(-1, 1)) +
           2 * (at(2, 0) + at(0, 2));
  }

  /// Returns the coils' energy, the sum of their noise's logarithms, and how many of those there are.
  TACTUS_PORTABLE Sums<3> coil_sums(int i) const {
    const int size = model.size;
    const int pixels = model.pixels();
    const float energy =
        sum_of(model.coils, [&](int coil) { return norm(sensitivities[coil * pixels + i]); });
    if (model.coils == 0 || i / size % kRowStep != 1 || i + size >= pixels) return {energy, 0, 0};
    const float gain = laplacian_gain();
    Sums<3> sums = sum_of(model.coils, [&](int coil) {
      const Complex* at = data + coil * pixels + i;
      const float variance =
          norm((*at * 4 - at[-1] - at[1] - at[-size] - at[size]) * state->data_scale) / gain;
      return variance > 0 ? Sums<3>{0, octaves(variance), 1} : Sums<3>{};
    });
    sums.value[0] = energy;
    return sums;
  }

  TACTUS_PORTABLE Sums<2> operator()(int i) const {
    const Sums<3> sums = all_coils != nullptr ? all_coils[i] : coil_sums(i);
    coil_energy[i] = sums.value[0];
    return {sums.value[1], sums.value[2]};
  }

  TACTUS_PORTABLE void finish(const Sums<2>& sums) const {
    constexpr float kMeanOverGeometricMean = 1.781F;  // for the squares of complex Gaussian noise
    const float variance =
        sums.value[1] > 0 ? kMeanOverGeometricMean * exp2f(sums.value[0] / sums.value[1]) : 0;
    state->noise = sqrtf(variance + squared(kLeastNoise));
    state->tune_time = powf(state->noise / .008F, gt);
    state->tune_space = powf(state->noise / .008F, gs);
  }
};

}  // namespace tactus
