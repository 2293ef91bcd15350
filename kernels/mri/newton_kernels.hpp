// Portable kernels of the Gauss-Newton method of nonlinear inversion, on vectors of unknowns.
#pragma once

#include "kernels/extent.hpp"
#include "kernels/mri/coil_model.hpp"
#include "kernels/range.hpp"
#include "kernels/sums.hpp"

namespace tactus {

/// The RMS that data are scaled to, so that α means the same for every scan.
inline constexpr float kDataLevel = 0.1F;

/// The scalars that a movie's reconstruction keeps on the device.
struct InversionState {
  int starts_over;         ///< whether this frame is solved from scratch
  int cold_starts;         ///< counts those so far
  int known_frames;        ///< counts the frames from the last cold start on, less multiples of 2¹⁶
  float data_scale;        ///< converts the scanner's units to the solver's
  float output_scale;      ///< converts them back
  float next_data_scale;   ///< will be the next frame's data_scale
  float usual_energy;      ///< is the scaled data's energy, as a multiple of kDataLevel²
  float usual_misfit;      ///< between a frame's data and the frame before
  float peak_energy;       ///< is that energy's peak, which fades
  float coil_mobility;     ///< see WarmPenalty
  float reference_level;   ///< the mean magnitude of a reference
  float noise;             ///< see MeasureNoise
  float cold_coil_energy;  ///< Σ |c|² over all pixels, after the last cold start
  float coil_excess;       ///< by what share that sum has grown since, from −1 to 1

  TACTUS_PORTABLE void scale_by(float scale) {
    data_scale = scale;
    output_scale = scale > 0 ? 1 / scale : 0;
  }
};

/// The right-hand side of a cold start's Newton step, whose penalty is α ‖x − damping · estimate‖².
struct ColdResidual {
  PartialSums misfit_gradient;
  float decay;  ///< α · (1 − damping)
  const Complex* estimate;
  Complex* residual;
  Range held = {};  ///< are unknowns that stay as they are

  TACTUS_PORTABLE void operator()(int i) const {
    residual[i] = held.contains(i) ? Complex{} : estimate[i] * -decay - misfit_gradient(i);
  }
};

/// An element of that step's matrix times `vector`.
struct ColdProduct {
  PartialSums data_term;
  float alpha;
  const Complex* vector;
  Range held = {};

  TACTUS_PORTABLE Complex operator()(int i) const {
    return held.contains(i) ? Complex{} : data_term(i) + vector[i] * alpha;
  }
  TACTUS_PORTABLE static float weight(int /*i*/) { return 1; }
};

/// A quadratic penalty on a stack of images; see prior_kernels.hpp.
struct ImagePrior {
  Complex* pull;  ///< Σ weight · (expected − estimate)
  float* weight;
  float* edge;  ///< weighs the differences to the next pixel and the next row
  float* preconditioner;
  Complex* recalled_pull;  ///< these two are the history's share of the first two
  float* recalled_weight;
};

/// The penalty of a warm Newton step: the prior on the images, and kModeAlpha / mobility on the modes' step,
/// so that a low mobility leaves a change to the images. Each row of the Newton system is multiplied by
/// `row_scale`, which preconditions it.
struct WarmPenalty {
  static constexpr float kModeAlpha = 1.0F / 128;
  static constexpr float kCoilMobility = 0.75F;
  static constexpr float kModeDecay = 0.1F * kModeAlpha;

  int size;
  int pixels;  ///< of all frames
  ImagePrior prior;
  const InversionState* state;

  TACTUS_PORTABLE float row_scale(int i) const {
    return i < pixels ? prior.preconditioner[i] : kCoilMobility * state->coil_mobility;
  }

  /// Returns −div(edge · grad v). The edges across the border have no weight.
  TACTUS_PORTABLE Complex smoothing(const Complex* v, int i) const {
    const int left = wrap(i - 1, pixels);
    const int above = wrap(i - size, pixels);
    const Complex own = v[i];
    const Complex forward = own * 2 - v[wrap(i + 1, pixels)] - v[wrap(i + size, pixels)];
    return forward * prior.edge[i] + (own - v[left]) * prior.edge[left] +
           (own - v[above]) * prior.edge[above];
  }
};

struct WarmResidual {
  PartialSums misfit_gradient;
  WarmPenalty penalty;
  const Complex* estimate;
  Complex* residual;

  TACTUS_PORTABLE void operator()(int i) const {
    // The data fix only ρ·c, and smoothing shrinks ρ a little in every frame. Left alone, c would grow
    // without end to make up for it, and follow the scan ever more slowly.
    const float decay = WarmPenalty::kModeDecay * penalty.state->coil_excess;
    const Complex pull =
        i < penalty.pixels ? penalty.prior.pull[i] - penalty.smoothing(estimate, i) : estimate[i] * -decay;
    residual[i] = (pull - misfit_gradient(i)) * penalty.row_scale(i);
  }
};

/// Finds the data term's gradient after a step with fixed coils, from what the solver has left unsolved. That
/// saves an application of the operator. It is exact for a linear model, and keeps the linearization of any
/// other.
struct RecoverMisfitGradient {
  WarmPenalty penalty;
  const Complex* estimate;
  const Complex* step;
  const Complex* residual;
  Complex* misfit_gradient;

  TACTUS_PORTABLE void operator()(int i) const {
    const ImagePrior& prior = penalty.prior;
    const Complex pull = prior.pull[i] - step[i] * prior.weight[i] - penalty.smoothing(estimate, i);
    misfit_gradient[i] = pull - residual[i] * (1 / prior.preconditioner[i]);
  }
};

struct WarmProduct {
  PartialSums data_term;
  WarmPenalty penalty;
  const Complex* vector;

  TACTUS_PORTABLE Complex operator()(int i) const {
    const float scale = penalty.row_scale(i);
    if (i >= penalty.pixels) return data_term(i) * scale + vector[i] * WarmPenalty::kModeAlpha;
    return (data_term(i) + vector[i] * penalty.prior.weight[i] + penalty.smoothing(vector, i)) * scale;
  }
  TACTUS_PORTABLE float weight(int i) const { return 1 / penalty.row_scale(i); }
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
  int sets = 1;                        ///< have gone into the gradient, while the data are those of one
  const Sums<3>* all_coils = nullptr;  ///< see StoreCoilSums

  int count() const { return divide_up(model.slices * model.size, kRowStep) * model.size; }
  TACTUS_PORTABLE int pixel_of(int i) const { return i + i / model.size * (kRowStep - 1) * model.size; }

  TACTUS_PORTABLE Sums<3> coil_sums(int i) const {
    const int pixel = model.in_first_coil(pixel_of(i));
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
    watch_misfit(sqrtf(sums.value[0] / sums.value[1]) / static_cast<float>(sets), next);
    const float energy = sums.value[2] * kRowStep / (model.slices * support_pixels * kDataLevel * kDataLevel);
    hold_coils(energy, next);
    follow_level(energy, next);
    *state = next;
  }

  TACTUS_PORTABLE void watch_misfit(float misfit, InversionState& next) const {
    // Noisy data never fit well, so a jump also has to stand out from the usual misfit.
    const bool holds = misfit <= fmaxf(threshold, 2 * next.usual_misfit);
    next.starts_over = holds ? 0 : 1;
    constexpr int kLongCount = 1 << 16;
    next.known_frames = !holds                               ? 1
                        : next.known_frames < 2 * kLongCount ? next.known_frames + 1
                                                             : kLongCount + 1;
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
    const float energy = sum_of(model.slices * model.coils, [&](int image) {
      return norm(data[image * model.pixels() + y * model.size + x]);
    });
    return {energy / static_cast<float>(model.slices * support.area())};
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

/// A uniform ρ, and zeros for all else.
struct SetFirstGuess {
  int pixels;
  float level;
  Complex* estimate;

  TACTUS_PORTABLE void operator()(int i) const { estimate[i] = {i < pixels ? level : 0.0F, 0}; }
};

/// Appends a frame's values to a window of frames, and drops the oldest. It runs over the values.
struct AdvanceWindow {
  int count;
  int frames;
  const Complex* newest;
  const int* fills_window;  ///< whether the frame replaces all others
  Complex* window;

  TACTUS_PORTABLE void operator()(int i) const {
    for (int frame = 0; frame < frames; ++frame) {
      const bool is_newest = frame + 1 == frames || *fills_window != 0;
      window[frame * count + i] = is_newest ? newest[i] : window[(frame + 1) * count + i];
    }
  }
};

}  // namespace tactus
