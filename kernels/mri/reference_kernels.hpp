// Portable kernels that take the coils' sensitivities from the low-resolution images of a reference, as each
// image over their root sum of squares (McKenzie et al., MRM 47:529, 2002). They run over the pixels of all
// slices.
#pragma once

#include "kernels/mri/newton_kernels.hpp"

namespace tactus {

/// The root sum of squares of the reference's coil images, and its mean.
struct MeasureReference {
  CoilModel model;
  const Complex* images;
  float* magnitudes;
  InversionState* state;
  const Sums<1>* all_coils = nullptr;  ///< see StoreCoilSums

  TACTUS_PORTABLE int count() const { return model.slices * model.pixels(); }
  TACTUS_PORTABLE Sums<1> coil_sums(int i) const {
    const Complex* first = images + model.in_first_coil(i);
    return {sum_of(model.coils, [&](int coil) { return norm(first[coil * model.pixels()]); })};
  }
  TACTUS_PORTABLE Sums<1> operator()(int i) const {
    return {magnitudes[i] = sqrtf((all_coils != nullptr ? all_coils[i] : coil_sums(i)).value[0])};
  }
  TACTUS_PORTABLE void finish(const Sums<1>& sums) const {
    state->reference_level = sums.value[0] / static_cast<float>(count());
  }
};

/// The reference's ρ: what its coil images are divided by. The sensitivities thus have the size that a joint
/// estimate gives them, and fade in the air, where there is only noise to divide.
TACTUS_PORTABLE float reference_object(float magnitude, const InversionState& state) {
  constexpr float kAirShare = 0.1F;
  return (magnitude + kAirShare * state.reference_level) / sqrtf(kDataLevel);
}

struct DivideReference {
  CoilModel model;
  Extent support;
  const Complex* images;
  const float* magnitudes;
  const InversionState* state;
  Complex* sensitivities;

  TACTUS_PORTABLE void operator()(int i) const {
    const int x = i % model.size - model.size / 2 + support.width / 2;
    const int y = i / model.size % model.size - model.size / 2 + support.height / 2;
    const float object = reference_object(magnitudes[i], *state);
    const bool is_seen = x >= 0 && x < support.width && y >= 0 && y < support.height && object > 0;
    const float factor = is_seen ? 1 / object : 0;
    const int first = model.in_first_coil(i);
    for (int coil = 0; coil < model.coils; ++coil)
      sensitivities[coil * model.pixels() + first] = images[coil * model.pixels() + first] * factor;
  }
};

/// Starts from the reference's own image.
struct TakeReferenceObject {
  const float* magnitudes;
  const InversionState* state;
  Complex* estimate;

  TACTUS_PORTABLE void operator()(int i) const {
    estimate[i] = {reference_object(magnitudes[i], *state) * state->data_scale, 0};
  }
};

}  // namespace tactus
