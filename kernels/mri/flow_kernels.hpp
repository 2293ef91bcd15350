// Portable kernels that the solver needs only for the maps of flow; see SignalModel.
#pragma once

#include "kernels/mri/newton_kernels.hpp"
#include "kernels/mri/signal_model.hpp"

namespace tactus {

/// Finds the mean phase of a set's gridded images against the first set's. It runs over a frame's pixels.
struct CompareSets {
  CoilModel model;
  const Complex* first_set;
  const Complex* other_set;
  const InversionState* state;
  float* phase_rad;
  const Sums<2>* all_coils = nullptr;  ///< see StoreCoilSums

  int count() const { return model.pixels(); }
  TACTUS_PORTABLE Sums<2> coil_sums(int i) const {
    const Complex product = sum_of(model.coils, [&](int coil) {
      const int own = coil * model.pixels() + i;
      return conj(first_set[own] * state->data_scale) * (other_set[own] * state->data_scale);
    });
    return {product.re, product.im};
  }
  TACTUS_PORTABLE Sums<2> operator()(int i) const {
    return all_coils != nullptr ? all_coils[i] : coil_sums(i);
  }
  TACTUS_PORTABLE void finish(const Sums<2>& sums) const {
    *phase_rad = atan2f(sums.value[1], sums.value[0]);
  }
};

/// Gives each set a uniform phase. It runs over {pixels, sets − 1}.
struct SetUniformPhases {
  SignalModel model;
  int pixels;
  const float* phases_rad;  ///< has one for each set
  Complex* maps;

  TACTUS_PORTABLE void operator()(int i, int contrast) const {
    const int map = contrast + 1;
    maps[map * pixels + i] = {
        0, sum_of(model.sets, [&](int set) { return model.inverse_contrast(map, set) * phases_rad[set]; })};
  }
};

/// Finds the data's weight on the exponents, which is the energy of the coil images. It has a floor, since in
/// the air they would otherwise follow the noise. It runs over {pixels, sets − 1}.
struct WeighExponents {
  int pixels;
  const Complex* object;
  const InversionState* state;
  float* coil_energy;  ///< [map][y][x], of which MeasureNoise has left the first

  TACTUS_PORTABLE void operator()(int i, int contrast) const {
    const float energy = coil_energy[i] * norm(object[i]) + squared(state->noise);
    coil_energy[(contrast + 1) * pixels + i] = energy / squared(SignalModel::kExponentLevel);
  }
};

/// Takes a whole turn off a set's phase where it has strayed by almost that much from the set's uniform
/// phase. The sets' images stay as they are. A scan that began in an aliased pulse would otherwise keep a
/// step of 2π around the vessel, which the prior would take for an edge. It runs over a frame's pixels.
struct RewrapExponents {
  static constexpr float kMostTurns = 0.9F;

  SignalModel model;
  int pixels;
  const float* uniform_phases_rad;
  Complex* maps;

  TACTUS_PORTABLE void operator()(int i) const {
    constexpr float kTurnRad = 6.2831853F;
    for (int set = 1; set < model.sets; ++set) {
      const float difference =
          (model.exponent(set, maps + i, pixels) - model.exponent(0, maps + i, pixels)).im;
      const float turns = (difference - uniform_phases_rad[set]) / kTurnRad;
      if (!(fabsf(turns) > kMostTurns)) continue;
      maps[i] = maps[i] * phasor(-rintf(turns) / static_cast<float>(model.sets));
      for (int map = 1; map < model.sets; ++map)
        maps[map * pixels + i].im -= rintf(turns) * kTurnRad * model.inverse_contrast(map, set);
    }
  }
};

}  // namespace tactus
