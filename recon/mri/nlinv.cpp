#include "recon/mri/nlinv.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/mri/flow_kernels.hpp"
#include "kernels/mri/noise_kernels.hpp"
#include "kernels/mri/reference_kernels.hpp"

namespace tactus::mri {
namespace {

/// The factors were fitted to scans that were simulated from real cine images. Halving or doubling one
/// changes the error by a few percent.
PriorWeights prior_weights(const NlinvOptions& options) {
  const float scale = options.alpha / NlinvOptions::kUsualAlpha;
  const float tikhonov = 0.02F * scale;
  return {.in_time = 0.09F * scale * options.damping,
          .least_in_time = tikhonov * options.damping,
          .in_space = 0.004F * scale * options.edge_smoothing,
          .edge_height = 1.5F * options.edge_height,
          .towards_zero = tikhonov * (1 - options.damping),
          .like_places = 0.18F * scale * options.damping};
}

/// The smoothing has to stand in for the earlier frames.
PriorWeights weights_without_past(const NlinvOptions& options) {
  constexpr float kMoreSmoothing = 3;
  PriorWeights weights = prior_weights(options);
  weights.in_time = weights.least_in_time = 0;
  weights.in_space *= kMoreSmoothing;
  return weights;
}

}  // namespace

Nlinv::Nlinv(DeviceGroup& group, const std::vector<GriddedFrame>& input, const ImageGrid& grid,
             const NlinvOptions& options, int window_frames, std::vector<GriddedFrame> reference)
    : group_(group),
      grid_(grid),
      options_(options),
      window_frames_(window_frames),
      reference_images_(std::move(reference)),
      operator_(group, input, grid, window_frames),
      state_(group, Split::cloned(1)),
      estimate_(group, Split::cloned((1 + window_frames) * frame_pixels() + operator_.modes())),
      prior_({estimate_, 0, (1 + window_frames) * frame_pixels()}, grid.size, signal(), state_),
      solver_(group, std::max(newest().values.size(), window().values.size())),
      recovered_gradient_(group, Split::cloned(window().values.size())),
      reference_magnitudes_(group, Split::cloned(has_reference() ? object_pixels() : 0)),
      set_phases_rad_(group, Split::cloned(signal().sets)),
      set_images_(group.stream(0), signal().sets > 1 ? window().values.size() : 0) {}

Unknowns Nlinv::newest() const {
  const int first = window_frames_ * frame_pixels();
  if (has_reference()) return {Unknowns::Scope::kImage, {estimate_, first, frame_pixels()}};
  return {Unknowns::Scope::kImageAndCoils, {estimate_, first, frame_pixels() + operator_.modes()}};
}

Unknowns Nlinv::window() const {
  return {Unknowns::Scope::kWindow, {estimate_, frame_pixels(), window_frames_ * frame_pixels()}};
}

void Nlinv::run(int newton_steps, int cg_iterations) {
  if (has_reference()) take_sensitivities();
  operator_.take_frame();
  prior_.predict_newest();
  find_misfit_gradient(newest(), &InversionState::next_data_scale);
  watch_scene();
  group_.when(&state_[0]->starts_over, [this] {
    start_over();
    // The cold steps leave the phases of flow uniform.
    for (int step = 0; signal().sets > 1 && step < options_.cold_newton_steps; ++step)
      refine_cold_solution(prior_weights(options_), options_.cold_cg_iterations);
    // The steps below are tied to the cold solution, and would keep the noise of separating the slices.
    if (signal().slices > 1)
      refine_cold_solution(weights_without_past(options_), divide_up(cold_iterations(), 2));
    prior_.forget_earlier_frames();
    find_misfit_gradient(newest());
  });
  operator_.advance_window([this](int rank) { return &state_[rank]->starts_over; });
  measure_noise();

  const GradientOn found = [this](int rank) { return operator_.result(rank); };
  const GradientOn recovered = [this](int rank) {
    return PartialSums{.image = {recovered_gradient_[rank], 1, window().values.size()}, .modes = {}};
  };
  const PriorWeights weights = prior_weights(options_);
  prior_.weigh_newest(weights);
  take_warm_step(newest(), found, cg_iterations);
  if (!has_reference()) operator_.expand(newest());
  // Even if no step follows, the next frame needs the flow.
  prior_.follow_motion();
  // The older frames have to be fitted again, since the coils and the data's scale have changed.
  const int steps = window_frames_ > 1 ? std::max(newton_steps, 2) : newton_steps;
  for (int step = 1; step < steps; ++step) {
    if (step > 1) prior_.follow_motion();
    prior_.weigh_window(weights);
    if (step == 1) find_misfit_gradient(window());
    take_warm_step(window(), step == 1 ? found : recovered, cg_iterations);
    if (step + 1 < steps) recover_misfit_gradient();
  }
  if (signal().sets > 1) finish_sets();
  prior_.age_frames();
}

void Nlinv::finish_sets() {
  operator_.find_set_images(window(), set_images_.data());
  map_on_each(group_, pixels(), [this](int rank) {
    return RewrapExponents{signal(), pixels(), set_phases_rad_[rank], newest().values[rank]};
  });
}

void Nlinv::run_cut() {
  // A single step never sees the frame's motion, and a single iteration leaves most of its data unused.
  const auto cut = [](int count) { return std::max(divide_up(count, 2), std::min(count, 2)); };
  run(cut(options_.newton_steps), cut(options_.cg_iterations));
}

// An estimate of NaN explains none of the data.
void Nlinv::forget() {
  for (const int rank : group_.ranks())
    group_.stream(rank).fill(estimate_[rank], kNanByte,
                             (1 + window_frames_) * frame_pixels() * sizeof(Complex));
}

void Nlinv::take_sensitivities() {
  const auto measure_on = operator_.over_all_coils([this](int rank) {
    return MeasureReference{operator_.model(rank), reference_images_[rank].images.data,
                            reference_magnitudes_[rank], state_[rank]};
  });
  for (const int rank : group_.ranks()) reduce(group_.stream(rank), object_pixels(), measure_on(rank));
  map(reference_magnitudes_, [this](int rank) {
    return DivideReference{operator_.model(rank),       grid_.support, reference_images_[rank].images.data,
                           reference_magnitudes_[rank], state_[rank],  operator_.sensitivities(rank)};
  });
}

InversionState Nlinv::state() const { return download(state_).front(); }

void Nlinv::find_misfit_gradient(const Unknowns& estimate, float InversionState::*data_scale) {
  operator_.apply_to_misfit(estimate, [&](int rank) { return &(state_[rank]->*data_scale); });
}

void Nlinv::recover_misfit_gradient() {
  map(recovered_gradient_, [this](int rank) {
    return RecoverMisfitGradient{penalty(window(), rank), window().values[rank], solver_.solution()[rank],
                                 solver_.residual()[rank], recovered_gradient_[rank]};
  });
}

void Nlinv::watch_scene() {
  const auto watch_on = operator_.over_all_coils([this](int rank) {
    return WatchScene{operator_.model(rank),
                      grid_.support.area(),
                      operator_.result(rank),
                      operator_.sensitivities(rank),
                      operator_.object_images(rank),
                      options_.restart_misfit,
                      state_[rank],
                      signal().sets};
  });
  for (const int rank : group_.ranks()) reduce(group_.stream(rank), watch_on(rank).count(), watch_on(rank));
}

void Nlinv::measure_noise() {
  const auto measure_on = operator_.over_all_coils([this](int rank) {
    return MeasureNoise{.model = operator_.model(rank),
                        .misfit_gradient = operator_.result(rank),
                        .image = newest().values[rank],
                        .point_spread = operator_.point_spread(rank),
                        .sensitivities = operator_.sensitivities(rank),
                        .coil_energy = prior_.coil_energy(rank),
                        .state = state_[rank],
                        .signal = signal()};
  });
  for (const int rank : group_.ranks()) reduce(group_.stream(rank), object_pixels(), measure_on(rank));
  if (signal().sets == 1) return;
  map_on_each(group_, Extent{pixels(), signal().sets - 1}, [this](int rank) {
    return WeighExponents{pixels(), newest().values[rank], state_[rank], prior_.coil_energy(rank)};
  });
}

void Nlinv::start_over() {
  const auto scale_on = operator_.over_all_coils([this](int rank) {
    return ChooseDataScale{operator_.model(rank), grid_.support, operator_.object_images(rank), state_[rank]};
  });
  for (const int rank : group_.ranks()) reduce(group_.stream(rank), scale_on(rank).count(), scale_on(rank));
  if (!has_reference() || !options_.starts_from_reference) return solve_from_scratch();
  set_first_guess(0);
  map_on_each(group_, object_pixels(), [this](int rank) {
    return TakeReferenceObject{reference_magnitudes_[rank], state_[rank], newest().values[rank]};
  });
  // The reference lacks the fine detail, so the frame's lines get more iterations than in a warm frame.
  for (int step = 0; step < options_.cold_newton_steps / 2; ++step) take_cold_step(options_.alpha, 1);
}

void Nlinv::set_first_guess(float level) {
  map_on_each(group_, newest().values.size(), [&](int rank) {
    return SetFirstGuess{object_pixels(), level, newest().values[rank]};
  });
  // Sets of opposite phases would cancel in ρ.
  for (int set = 1; set < signal().sets; ++set) {
    const auto compare_on = operator_.over_all_coils([&](int rank) {
      return CompareSets{operator_.model(rank), operator_.set_data(rank, 0), operator_.set_data(rank, set),
                         state_[rank], set_phases_rad_[rank] + set};
    });
    for (const int rank : group_.ranks()) reduce(group_.stream(rank), pixels(), compare_on(rank));
  }
  map_on_each(group_, Extent{pixels(), signal().sets - 1}, [this](int rank) {
    return SetUniformPhases{signal(), pixels(), set_phases_rad_[rank], newest().values[rank]};
  });
}

void Nlinv::solve_from_scratch() {
  // ρ and c share the data's level equally. From a guess that is out of balance, the steps swing between
  // them.
  set_first_guess(has_reference() ? 0 : std::sqrt(kDataLevel));
  if (!has_reference()) operator_.expand(newest());
  // A frequency of one partition weighs on each slice by only its share, so α has to fall further.
  const int steps = options_.cold_newton_steps + static_cast<int>(std::ceil(std::log2(signal().slices)));
  const float last_alpha = std::ldexp(0.5F, -steps);
  for (int step = 0; step < steps; ++step) {
    // While c = 0 the data say nothing of ρ, and any pull towards zero would act on it unopposed.
    take_cold_step(std::max(std::ldexp(1.0F / 16, -step), last_alpha), step == 0 ? 1 : 0.9F);
    // The guess has served to find c. Where the data say little, as in the air, it would stay as a haze.
    if (step != 1 || has_reference()) continue;
    for (const int rank : group_.ranks())
      group_.stream(rank).fill(newest().values[rank], 0, object_pixels() * sizeof(Complex));
  }
}

void Nlinv::refine_cold_solution(const PriorWeights& weights, int cg_iterations) {
  prior_.forget_earlier_frames();
  find_misfit_gradient(newest());
  measure_noise();
  prior_.weigh_newest(weights);
  const GradientOn found = [this](int rank) { return operator_.result(rank); };
  take_warm_step(newest(), found, cg_iterations);
  if (!has_reference()) operator_.expand(newest());
}

void Nlinv::take_cold_step(float alpha, float damping) {
  const Unknowns estimate = newest();
  // Without a prior on their slopes, the exponents of flow would scatter in bright places, and stay so.
  const Range held{object_pixels(), frame_pixels()};
  find_misfit_gradient(estimate);
  map_on_each(group_, estimate.values.size(), [&](int rank) {
    return ColdResidual{operator_.result(rank), alpha * (1 - damping), estimate.values[rank],
                        solver_.residual()[rank], held};
  });
  const auto multiply = [&](const ClonedSpan& vector) {
    operator_.apply_to_step(estimate, vector);
    return [=, this](int rank) { return ColdProduct{operator_.result(rank), alpha, vector[rank], held}; };
  };
  solver_.solve(multiply, cold_iterations(), estimate.values);
  if (!has_reference()) operator_.expand(estimate);
}

WarmPenalty Nlinv::penalty(const Unknowns& estimate, int rank) const {
  const int frames = estimate.scope == Unknowns::Scope::kWindow ? window_frames_ : 1;
  return {grid_.size, frames * frame_pixels(), prior_.prior(rank), state_[rank]};
}

void Nlinv::take_warm_step(const Unknowns& estimate, const GradientOn& misfit_gradient, int cg_iterations) {
  map_on_each(group_, estimate.values.size(), [&](int rank) {
    return WarmResidual{misfit_gradient(rank), penalty(estimate, rank), estimate.values[rank],
                        solver_.residual()[rank]};
  });
  const auto multiply = [&](const ClonedSpan& vector) {
    operator_.apply_to_step(estimate, vector);
    return [=, this](int rank) {
      return WarmProduct{operator_.result(rank), penalty(estimate, rank), vector[rank]};
    };
  };
  solver_.solve(multiply, cg_iterations, estimate.values);
}

void Nlinv::combine_coils(ArrayView<const Complex> object, int age,
                          const std::vector<PhaseReference>& references, ArrayView<Complex> image,
                          int slice) {
  const auto combination_on = [&](int rank) {
    return CombineCoils{grid_.square(),
                        grid_.size / 2,
                        grid_.size / 2,
                        operator_.model(rank).coils,
                        sensitivities(rank, slice).data,
                        object.checked("the object", grid_.square()),
                        &state_[rank]->output_scale,
                        grid_.matrix,
                        references[rank],
                        image.checked("the combined image", grid_.matrix),
                        age,
                        &state_[rank]->known_frames};
  };
  map(group_.stream(0), grid_.matrix, operator_.over_all_coils(combination_on, 0)(0));
}

}  // namespace tactus::mri
