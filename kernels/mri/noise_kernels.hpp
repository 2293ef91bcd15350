// The portable kernel that measures a movie's noise.
#pragma once

#include "kernels/math/pixel_math.hpp"
#include "kernels/mri/newton_kernels.hpp"
#include "kernels/mri/signal_model.hpp"

namespace tactus {

/// Finds the noise that the combined image would have if all of k-space were measured as densely as the
/// frame's outer part. The Laplacian of the prediction's misfit holds little else, and the point spread
/// function tells its gain for any trajectory. Moving edges are too few to sway a geometric mean. A cold
/// frame was fitted to the same data, so its noise and streaks are in the image, and are counted there.
///
/// The same pass stores the coils' energy, and notes how it has grown. It runs over the pixels of all slices.
struct MeasureNoise {
  static constexpr int kRowStep = 8;
  static constexpr float kLeastNoise = 0.01F * kDataLevel;

  CoilModel model;
  PartialSums misfit_gradient;
  const Complex* image;
  const Complex* point_spread;
  const Complex* sensitivities;
  float* coil_energy;
  InversionState* state;
  SignalModel signal = {};
  const Sums<3>* all_coils = nullptr;  ///< see StoreCoilSums

  int count() const { return model.slices * model.pixels(); }

  /// Returns the centre of the maps' mean point spread function after two Laplacians.
  TACTUS_PORTABLE float laplacian_gain() const {
    float gain = 0;
    for (int encoding = 0; encoding < signal.encodings(); ++encoding) {
      const Complex* own = point_spread + encoding * kQuadrants * model.pixels();
      const auto at = [&](int dx, int dy) {
        return own[((dx < 0 ? 1 : model.size) + dy) * model.size + dx].re;
      };
      gain +=
          20 * at(0, 0) - 16 * (at(1, 0) + at(0, 1)) + 4 * (at(1, 1) + at(-1, 1)) + 2 * (at(2, 0) + at(0, 2));
    }
    return gain / static_cast<float>(signal.maps());
  }

  /// The gain goes along with the coils, since a device that has none has no point spread function either.
  TACTUS_PORTABLE Sums<3> coil_sums(int i) const {
    const Complex* first = sensitivities + model.in_first_coil(i);
    const float energy = static_cast<float>(signal.sets) *
                         sum_of(model.coils, [&](int coil) { return norm(first[coil * model.pixels()]); });
    return model.coils > 0 && is_sampled(i) ? Sums<3>{energy, laplacian_gain(), 1} : Sums<3>{energy, 0, 0};
  }

  TACTUS_PORTABLE bool is_sampled(int i) const {
    const int y = i / model.size % model.size;
    return y % kRowStep == 1 && y + 1 < model.size;
  }

  TACTUS_PORTABLE Sums<3> operator()(int i) const {
    const Sums<3> sums = all_coils != nullptr ? all_coils[i] : coil_sums(i);
    const float energy = coil_energy[i] = sums.value[0];
    const float gain = sums.value[1] / sums.value[2];
    if (!(energy > 0 && gain > 0)) return {0, 0, energy};
    const float image_share = state->known_frames == 1 ? energy : 0;
    const auto laplacian_of = [&](const Complex* values) {
      return values[i] * 4 - values[i - 1] - values[i + 1] - values[i - model.size] - values[i + model.size];
    };
    const PartialSums::Section& gradient = misfit_gradient.image;
    const auto of_part = [&](int part) { return laplacian_of(gradient.parts + part * gradient.elements); };
    const Complex laplacian = sum_of(gradient.part_count, of_part) - laplacian_of(image) * image_share;
    return {octaves(norm(laplacian) / (energy * gain)), 1, energy};
  }

  TACTUS_PORTABLE void finish(const Sums<3>& sums) const {
    constexpr float kMeanOverGeometricMean = 1.781F;  // for the squares of complex Gaussian noise
    const float variance =
        sums.value[1] > 0 ? kMeanOverGeometricMean * exp2f(sums.value[0] / sums.value[1]) : 0;
    const float noise = sqrtf(variance + squared(kLeastNoise));
    // A sudden change of the scene must not pass for noise.
    constexpr float kMostGrowth = 1.1F;
    state->noise = state->known_frames > 2 ? fminf(noise, kMostGrowth * state->noise) : noise;

    if (state->known_frames == 1) state->cold_coil_energy = sums.value[2];
    state->coil_excess = clamped(sums.value[2] / state->cold_coil_energy - 1, -1.0F, 1.0F);
  }
};

}  // namespace tactus
