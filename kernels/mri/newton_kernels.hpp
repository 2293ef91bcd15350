// Portable kernels of the Gauss-Newton method of nonlinear inversion, on vectors of unknowns.
#pragma once

#include "kernels/extent.hpp"
#include "kernels/mri/coil_model.hpp"
#include "kernels/sums.hpp"

namespace tactus {

/// The RMS that data are scaled to, so that α means the same for every scan.
inline constexpr float kDataLevel = 0.1F;

/// The scalars that a movie's reconstruction keeps on the device.
struct InversionState {
  int starts_over;        ///< whether this frame is solved from scratch
  int cold_starts;        ///< counts those so far
  float data_scale;       ///< converts the scanner's units to the solver's
  float output_scale;     ///< converts them back
  float next_data_scale;  ///< will be the next frame's data_scale
  float usual_energy;     ///< is the scaled data's energy, as a multiple of kDataLevel²
  float usual_misfit;     ///< between a frame's data and the frame before
  float peak_energy;      ///< is that energy's peak, which fades
  float coil_mobility;    ///< see Penalty
  float reference_level;  ///< the mean magnitude of a reference
  float typical_slope;    ///< is the square of ρ's typical slope

  TACTUS_PORTABLE void scale_by(float scale) {
    data_scale = scale;
    output_scale = scale > 0 ? 1 / scale : 0;
  }
};

/// The penalty's Hessian: α·v, plus −div(edge · grad v) on the image if there are edge weights.
///
/// The modes have α / mobility, so that a low mobility leaves a change to the image. Their rows of the Newton
/// system are multiplied by the mobility, which preconditions it.
struct Penalty {
  int size;
  float alpha;
  const float* edge_weights;
  const float* coil_mobility = nullptr;  ///< null for 1

  TACTUS_PORTABLE float mobility(int i) const {
    return coil_mobility == nullptr || i < size * size ? 1 : *coil_mobility;
  }

  TACTUS_PORTABLE Complex smoothing(const Complex* v, int i) const {
    const int pixels = size * size;
    if (edge_weights == nullptr || i >= pixels) return {};
    const int left = wrap(i - 1, pixels);
    const int above = wrap(i - size, pixels);
    const Complex own = v[i];
    const Complex forward = own * 2 - v[wrap(i + 1, pixels)] - v[wrap(i + size, pixels)];
    return (forward * edge_weights[i] + (own - v[left]) * edge_weights[left] +
            (own - v[above]) * edge_weights[above]) *
           alpha;
  }
};

/// The right-hand side of a Newton step.
struct NewtonResidual {
  PartialSums misfit_gradient;
  Penalty penalty;
  const Complex* estimate;
  Complex* prior;
  bool sets_prior;  ///< whether the prior becomes `damping` times the estimate
  float damping;
  Complex* residual;

  TACTUS_PORTABLE void operator()(int i) const {
    const Complex own = estimate[i];
    const float mobility = penalty.mobility(i);
    // Modes that move slowly also decay slowly, so that the balance between ρ and c stays.
    const Complex pull = sets_prior ? own * (1 - mobility * (1 - damping)) : prior[i];
    residual[i] =
        (pull - own) * penalty.alpha - misfit_gradient(i) * mobility - penalty.smoothing(estimate, i);
    if (sets_prior) prior[i] = pull;
  }
};

/// An element of the Newton system's matrix times `vector`.
struct NewtonProduct {
  PartialSums data_term;
  Penalty penalty;
  const Complex* vector;

  TACTUS_PORTABLE Complex operator()(int i) const {
    return data_term(i) * penalty.mobility(i) + vector[i] * penalty.alpha + penalty.smoothing(vector, i);
  }
  TACTUS_PORTABLE float weight(int i) const { return 1 / penalty.mobility(i); }
};

/// Decides whether the last frame's estimate is still a start for this one, and lets the data's scale follow
/// a signal that fades or grows. The misfit is the share of the coil-combined data that the estimate does not
/// explain; an estimate of zeros or NaN explains nothing.
struct WatchScene {
  static constexpr int kRowStep = 8;  ///< every eighth row tells as much as all

  CoilModel model;
  int support_pixels;
  PartialSums misfit_gradient;  ///< was taken at `next_data_scale`
  const Complex* sensitivities;
  const Complex* data;
  float threshold;
  InversionState* state;
  const Sums<3>* all_coils = nullptr;  ///< see StoreCoilSums

  int count() const { return divide_up(model.size, kRowStep) * model.size; }
  TACTUS_PORTABLE int pixel_of(int i) const { return i + i / model.size * (kRowStep - 1) * model.size; }

  TACTUS_PORTABLE Sums<3> coil_sums(int i) const {
    const int pixel = pixel_of(i);
    const float scale = state->next_data_scale;
    return sum_of(model.coils, [&](int coil) {
      const Complex value = data[coil * model.pixels() + pixel] * scale;
      const Complex combined = conj(sensitivities[coil * model.pixels() + pixel]) * value;
      return Sums<3>{combined.re, combined.im, norm(value)};
    });
  }

  TACTUS_PORTABLE Sums<3> operator()(int i) const {
    const Sums<3> coils = all_coils != nullptr ? all_coils[i] : coil_sums(i);
    return {norm(misfit_gradient(pixel_of(i))), norm(Complex{coils.value[0], coils.value[1]}),
            coils.value[2]};
  }

  TACTUS_PORTABLE void finish(const Sums<3>& sums) const {
    InversionState next = *state;
    watch_misfit(sqrtf(sums.value[0] / sums.value[1]), next);
    const float energy = sums.value[2] * kRowStep / (support_pixels * kDataLevel * kDataLevel);
    hold_coils(energy, next);
    follow_level(energy, next);
    *state = next;
  }

  TACTUS_PORTABLE void watch_misfit(float misfit, InversionState& next) const {
    // Noisy data never fit well, so a jump also has to stand out from the usual misfit.
    const bool holds = misfit <= fmaxf(threshold, 2 * next.usual_misfit);
    next.starts_over = holds ? 0 : 1;
    // One frame may cover little of k-space, so the frames after a cold start get time to fill in the rest.
    constexpr float kLenient = 2;
    next.usual_misfit = holds ? 0.5F * (next.usual_misfit + misfit) : kLenient;
  }

  /// Sensitivities that followed the signal through zero, as after an inversion, would change sign in one
  /// place sooner than in another, and keep a hole there. So they are held while the signal falls.
  TACTUS_PORTABLE static void hold_coils(float energy, InversionState& next) {
    constexpr float kFading = 0.99F;
    constexpr float kSteadyShare = 0.8F;
    constexpr float kLeastMobility = 0.1F;
    const float rescaled = next.next_data_scale / next.data_scale;
    next.peak_energy = fmaxf(energy, kFading * rescaled * rescaled * next.peak_energy);
    const float share = fminf(energy / (kSteadyShare * next.peak_energy), 1);
    next.coil_mobility = fmaxf(share * share * share, kLeastMobility);
  }

  /// Follows in steps so small that the estimate keeps up, and not while the level is about right.
  TACTUS_PORTABLE static void follow_level(float energy, InversionState& next) {
    constexpr float kStep = 1.03F;
    next.scale_by(next.next_data_scale);
    next.usual_energy += 0.2F * (energy - next.usual_energy);
    if (next.usual_energy < 0.5F) next.next_data_scale *= kStep;
    if (next.usual_energy > 2) next.next_data_scale /= kStep;
  }
};

/// Brings the data inside the solver's field of view to kDataLevel.
struct ChooseDataScale {
  CoilModel model;
  Extent support;
  const Complex* data;
  InversionState* state;
  const Sums<1>* all_coils = nullptr;  ///< see StoreCoilSums

  int count() const { return support.area(); }
  TACTUS_PORTABLE Sums<1> operator()(int i) const {
    return all_coils != nullptr ? all_coils[i] : coil_sums(i);
  }

  TACTUS_PORTABLE Sums<1> coil_sums(int i) const {
    const int x = i % support.width + model.size / 2 - support.width / 2;
    const int y = i / support.width + model.size / 2 - support.height / 2;
    const float energy =
        sum_of(model.coils, [&](int coil) { return norm(data[coil * model.pixels() + y * model.size + x]); });
    return {energy / static_cast<float>(support.area())};
  }

  TACTUS_PORTABLE void finish(const Sums<1>& sums) const {
    const float level = sqrtf(sums.value[0]);
    state->scale_by(level > 0 ? kDataLevel / level : 0);
    state->next_data_scale = state->data_scale;
    state->usual_energy = state->coil_mobility = 1;
    state->peak_energy = 0;
    ++state->cold_starts;
  }
};

/// A uniform ρ, and c = 0.
struct SetFirstGuess {
  int pixels;
  float level;
  Complex* estimate;

  TACTUS_PORTABLE void operator()(int i) const { estimate[i] = {i < pixels ? level : 0.0F, 0}; }
};

/// |grad v|² at a pixel.
TACTUS_PORTABLE float squared_slope(const Complex* v, int i, int size) {
  return norm(v[wrap(i + 1, size * size)] - v[i]) + norm(v[wrap(i + size, size * size)] - v[i]);
}

/// The geometric mean of the slope where the image is bright. Edges are too few to sway it, so it tells the
/// level of noise and streaks.
struct MeasureTypicalSlope {
  int size;
  const Complex* image;
  InversionState* state;

  TACTUS_PORTABLE Sums<2> operator()(int i) const {
    const float weight = norm(image[i]);
    return {weight, weight * logf(squared_slope(image, i, size) + 1e-20F)};
  }
  TACTUS_PORTABLE void finish(const Sums<2>& sums) const {
    state->typical_slope = sums.value[0] > 0 ? expf(sums.value[1] / sums.value[0]) : 0;
  }
};

/// Smoothing that fades across edges, which are `edge_height` times the typical slope. These are the weights
/// of total variation; Perona and Malik's, without the root, turn ramps into stairs.
struct WeighEdges {
  int size;
  const Complex* image;
  const InversionState* state;
  float strength;
  float edge_height;
  float* edge_weights;

  TACTUS_PORTABLE void operator()(int i) const {
    const float edge = edge_height * edge_height * state->typical_slope;
    edge_weights[i] = edge > 0 ? strength * sqrtf(edge / (edge + squared_slope(image, i, size))) : 0;
  }
};

}  // namespace tactus
