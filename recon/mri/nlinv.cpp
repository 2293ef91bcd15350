#include "recon/mri/nlinv.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/mri/reference_kernels.hpp"

namespace tactus::mri {

Nlinv::Nlinv(DeviceGroup& group, const std::vector<GriddedFrame>& input, const ImageGrid& grid,
             const NlinvOptions& options, std::vector<GriddedFrame> reference)
    : group_(group),
      grid_(grid),
      options_(options),
      reference_images_(std::move(reference)),
      operator_(group, input, grid),
      state_(group, Split::cloned(1)),
      estimate_(group, Split::cloned(operator_.unknowns())),
      prior_(group, Split::cloned(has_reference() ? pixels() : operator_.unknowns())),
      solver_(group, prior_.size()),
      edge_weights_(group, Split::cloned(pixels())),
      reference_magnitudes_(group, Split::cloned(has_reference() ? pixels() : 0)) {}

void Nlinv::run(int newton_steps, int cg_iterations) {
  if (has_reference()) take_sensitivities();
  operator_.set_point_spread();
  find_misfit_gradient(&InversionState::next_data_scale);
  watch_scene();
  group_.when(&state_[0]->starts_over, [this] {
    start_over();
    find_misfit_gradient();
  });

  for (int step = 0; step < newton_steps; ++step) {
    if (step > 0) find_misfit_gradient();
    take({.alpha = std::ldexp(options_.alpha, -step),
          .cg_iterations = cg_iterations,
          .new_prior = step == 0 ? std::optional(options_.damping) : std::nullopt,
          .is_warm = true});
  }
}

// An estimate of NaN explains none of the data.
void Nlinv::forget() { fill_object(kNanByte); }

void Nlinv::fill_object(std::uint8_t byte) {
  for (const int rank : group_.ranks())
    group_.stream(rank).fill(estimate_[rank], byte, pixels() * sizeof(Complex));
}

void Nlinv::take_sensitivities() {
  const auto measure_on = operator_.over_all_coils([this](int rank) {
    return MeasureReference{operator_.model(rank), reference_images_[rank].images.data,
                            reference_magnitudes_[rank], state_[rank]};
  });
  for (const int rank : group_.ranks()) reduce(group_.stream(rank), pixels(), measure_on(rank));
  map(reference_magnitudes_, [this](int rank) {
    return DivideReference{operator_.model(rank),       grid_.support, reference_images_[rank].images.data,
                           reference_magnitudes_[rank], state_[rank],  operator_.sensitivities(rank)};
  });
}

int Nlinv::cold_starts() const { return download(state_).front().cold_starts; }

void Nlinv::find_misfit_gradient(float InversionState::*data_scale) {
  operator_.apply_to_misfit(estimate_, [&](int rank) { return &(state_[rank]->*data_scale); });
}

void Nlinv::watch_scene() {
  const auto watch_on = operator_.over_all_coils([this](int rank) {
    return WatchScene{operator_.model(rank),
                      grid_.support.area(),
                      operator_.result(rank),
                      operator_.sensitivities(rank),
                      operator_.data(rank),
                      options_.restart_misfit,
                      state_[rank]};
  });
  for (const int rank : group_.ranks()) reduce(group_.stream(rank), watch_on(rank).count(), watch_on(rank));
}

void Nlinv::start_over() {
  const auto scale_on = operator_.over_all_coils([this](int rank) {
    return ChooseDataScale{operator_.model(rank), grid_.support, operator_.data(rank), state_[rank]};
  });
  for (const int rank : group_.ranks()) reduce(group_.stream(rank), scale_on(rank).count(), scale_on(rank));
  if (!has_reference() || !options_.starts_from_reference) return solve_from_scratch();
  map(prior_, [this](int rank) {
    return TakeReferenceObject{reference_magnitudes_[rank], state_[rank], estimate_[rank]};
  });
  // The reference lacks the fine detail, so the frame's lines get more iterations than in a warm frame.
  for (int step = 0; step < options_.cold_newton_steps / 2; ++step) {
    find_misfit_gradient();
    take({.alpha = options_.alpha,
          .cg_iterations = options_.cold_cg_iterations,
          .new_prior = 1,
          .is_warm = false});
  }
}

void Nlinv::solve_from_scratch() {
  // ρ and c share the data's level equally. From a guess that is out of balance, the steps swing between
  // them.
  const float level = has_reference() ? 0 : std::sqrt(kDataLevel);
  map(prior_, [&](int rank) { return SetFirstGuess{pixels(), level, estimate_[rank]}; });
  if (!has_reference()) operator_.expand(estimate_);
  const float last_alpha = std::ldexp(0.5F, -options_.cold_newton_steps);
  for (int step = 0; step < options_.cold_newton_steps; ++step) {
    // While c = 0 the data say nothing of ρ, and any pull towards zero would act on it unopposed.
    const float damping = step == 0 ? 1 : 0.9F;
    const float alpha = std::max(std::ldexp(1.0F / 16, -step), last_alpha);
    find_misfit_gradient();
    take({.alpha = alpha,
          .cg_iterations = options_.cold_cg_iterations,
          .new_prior = damping,
          .is_warm = false});
    // The guess has served to find c. Where the data say little, as in the air, it would stay as a haze.
    if (step == 1 && !has_reference()) fill_object(0);
  }
}

void Nlinv::take(const NewtonStep& step) {
  const bool smooths = step.is_warm && options_.edge_smoothing > 0;
  if (smooths) weigh_edges();
  const auto penalty_on = [&](int rank) {
    return Penalty{grid_.size, step.alpha, smooths ? edge_weights_[rank] : nullptr,
                   step.is_warm ? &state_[rank]->coil_mobility : nullptr};
  };
  map(prior_, [&](int rank) {
    return NewtonResidual{operator_.result(rank),
                          penalty_on(rank),
                          estimate_[rank],
                          prior_[rank],
                          step.new_prior.has_value(),
                          step.new_prior.value_or(0),
                          solver_.right_hand_side()[rank]};
  });
  const auto multiply = [&](const Segmented<Complex>& vector) {
    operator_.apply_to_step(estimate_, vector);
    return [&](int rank) { return NewtonProduct{operator_.result(rank), penalty_on(rank), vector[rank]}; };
  };
  solver_.solve(multiply, step.cg_iterations, estimate_);
  if (!has_reference()) operator_.expand(estimate_);
}

void Nlinv::weigh_edges() {
  for (const int rank : group_.ranks()) {
    Stream& stream = group_.stream(rank);
    reduce(stream, edge_weights_.size(), MeasureTypicalSlope{grid_.size, estimate_[rank], state_[rank]});
    map(stream, edge_weights_.size(),
        WeighEdges{grid_.size, estimate_[rank], state_[rank], options_.edge_smoothing, options_.edge_height,
                   edge_weights_[rank]});
  }
}

void Nlinv::combine_coils(ArrayView<const Complex> object, const std::vector<PhaseReference>& references,
                          ArrayView<Complex> image) {
  const auto combination_on = [&](int rank) {
    return CombineCoils{grid_.square(),
                        grid_.size / 2,
                        grid_.size / 2,
                        operator_.model(rank).coils,
                        operator_.sensitivities(rank),
                        object.checked("the object", grid_.square()),
                        &state_[rank]->output_scale,
                        grid_.matrix,
                        references[rank],
                        image.checked("the combined image", grid_.matrix)};
  };
  map(group_.stream(0), grid_.matrix, operator_.over_all_coils(combination_on, 0)(0));
}

}  // namespace tactus::mri
