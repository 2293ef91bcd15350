#include "recon/mri/movie_prior.hpp"

namespace tactus::mri {
namespace {

FrameWindow window_shape(int size, int frames, const SignalModel& signal) {
  FrameWindow shape{};
  shape.size = size;
  shape.frames = frames;
  shape.maps = signal.maps();
  shape.has_exponents = signal.sets > 1;
  return shape;
}

}  // namespace

MoviePrior::MoviePrior(const ClonedSpan& images, int size, const SignalModel& signal,
                       const Segmented<InversionState>& state)
    : group_(images.group()),
      images_(images),
      state_(state),
      shape_(window_shape(size, images.size() / (signal.maps() * size * size) - 1, signal)),
      predictions_(group_, Split::cloned(shape_.stacked().area())),
      surprise_(group_, predictions_.split()),
      usual_surprise_(group_, Split::cloned(shape_.frame_pixels())),
      coil_energy_(group_, usual_surprise_.split()),
      flow_(group_, Split::cloned(shape_.stacked_cells().area())),
      moments_(group_, flow_.split()),
      history_(group_, Split::cloned(FrameHistory::kSlots * shape_.frame_pixels())),
      pull_(group_, predictions_.split()),
      weight_(group_, predictions_.split()),
      edge_(group_, predictions_.split()),
      preconditioner_(group_, predictions_.split()),
      recalled_pull_(group_, predictions_.split()),
      recalled_weight_(group_, predictions_.split()) {}

FrameWindow MoviePrior::window(int rank) const {
  return {.size = shape_.size,
          .frames = shape_.frames,
          .images = images_[rank] + shape_.frame_pixels(),
          .predictions = predictions_[rank],
          .surprise = surprise_[rank],
          .flow = flow_[rank],
          .usual_surprise = usual_surprise_[rank],
          .coil_energy = coil_energy_[rank],
          .state = state_[rank],
          .maps = shape_.maps,
          .has_exponents = shape_.has_exponents};
}

ImagePrior MoviePrior::prior(int rank) const {
  return {.pull = pull_[rank],
          .weight = weight_[rank],
          .edge = edge_[rank],
          .preconditioner = preconditioner_[rank],
          .recalled_pull = recalled_pull_[rank],
          .recalled_weight = recalled_weight_[rank]};
}

void MoviePrior::predict_newest() {
  map_on_each(group_, window(0).newest().stacked(),
              [this](int rank) { return PredictFrames{.window = window(rank).newest(), .is_new = true}; });
}

void MoviePrior::forget_earlier_frames() {
  map_on_each(group_, shape_.frame_pixels(), [this](int rank) {
    return ForgetEarlierFrames{window(rank), {history_[rank]}};
  });
}

void MoviePrior::weigh_newest(const PriorWeights& weights) {
  map_on_each(group_, window(0).newest().stacked(), [&](int rank) {
    return WeighPrior{
        .window = window(rank).newest(), .weights = weights, .has_recalled = false, .prior = prior(rank)};
  });
}

void MoviePrior::follow_motion() {
  map_on_each(group_, shape_.stacked_cells(), [this](int rank) {
    return SumFlowMoments{window(rank), moments_[rank]};
  });
  map_on_each(group_, shape_.stacked_cells(), [&](int rank) {
    return SolveFlow{window(rank), moments_[rank]};
  });
  map_on_each(group_, shape_.stacked(),
              [this](int rank) { return PredictFrames{.window = window(rank), .is_new = false}; });
}

void MoviePrior::weigh_window(const PriorWeights& weights) {
  const auto recall_on = [&](int rank) {
    return RecallLikePlaces{window(rank), {history_[rank]}, weights.like_places, prior(rank)};
  };
  map_on_each(group_, recall_on(0).extent(), recall_on);
  map_on_each(group_, shape_.stacked(), [&](int rank) {
    return WeighPrior{.window = window(rank), .weights = weights, .has_recalled = true, .prior = prior(rank)};
  });
}

void MoviePrior::age_frames() {
  map_on_each(group_, shape_.frame_pixels(), [this](int rank) {
    return AgeFrames{window(rank), {history_[rank]}};
  });
}

}  // namespace tactus::mri
