#include "recon/mri/split_coil_operator.hpp"

#include "kernels/mri/newton_kernels.hpp"
#include "recon/mri/coil_basis.hpp"

namespace tactus::mri {
namespace {

constexpr int kMostCoilSums = 4;  // for a pixel, of the kernels that see every coil

int count_modes(const std::vector<GriddedFrame>& input) {
  int coils = 0;
  for (const GriddedFrame& frame : input) coils += frame.coils.size();
  return coils * input.front().signal.slices * kModesPerCoil;
}

int map_pixels(const std::vector<GriddedFrame>& input, const ImageGrid& grid) {
  return input.front().signal.maps() * grid.square().area();
}

}  // namespace

SplitCoilOperator::SplitCoilOperator(DeviceGroup& group, const std::vector<GriddedFrame>& input,
                                     const ImageGrid& grid, int window_frames)
    : group_(group),
      basis_x_(group, coil_basis(grid.size, grid.support.width)),
      basis_y_(group, coil_basis(grid.size, grid.support.height)),
      modes_(count_modes(input)),
      window_frames_(window_frames),
      total_(group, Split::cloned(group.size() > 1 ? window_frames * map_pixels(input, grid) + modes_ : 0)),
      scratch_(group, Split::cloned(group.size() > 1 ? kMostCoilSums * map_pixels(input, grid) : 0)) {
  for (const int rank : group.ranks()) {
    Stream& stream = group.stream(rank);
    const SignalModel& signal = input[rank].signal;
    CoilModel own{.size = grid.size,
                  .coils = input[rank].coils.size(),
                  .basis_x = basis_x_[rank],
                  .basis_y = basis_y_[rank],
                  .frames = signal.encodings(),
                  .slices = signal.slices};
    shares_.push_back({input[rank], own, own.coils > 0 ? CoilOperator::create(stream, own) : nullptr,
                       Buffer<Complex>(stream, own.slices * own.coils * own.pixels()), PartialSums{}});
    if (group.size() > 1) coil_sums_.push_back(scratch_[rank]);
    if (own.coils == 0) continue;
    own.frames *= window_frames;
    Share& share = shares_.back();
    if (!signal.is_identity()) {
      share.encodings = Buffer<Complex>(stream, own.frames * own.pixels());
      share.encoding_steps = Buffer<Complex>(stream, own.frames * own.pixels());
      share.set_factors = Buffer<Complex>(stream, window_frames * frame_pixels());
      share.map_gradient = Buffer<Complex>(stream, window_frames * frame_pixels());
    }
    if (window_frames == 1) continue;
    share.window = CoilOperator::create(stream, own);
    share.window_data = Buffer<Complex>(stream, window_frames * share.input.images.size());
    share.window_point_spreads = Buffer<Complex>(stream, window_frames * share.input.point_spread.size());
  }
}

const Complex* SplitCoilOperator::own_modes(const ClonedSpan& unknowns, int rank) const {
  return unknowns[rank] + frame_pixels() + model(rank).first_mode(shares_[rank].input.coils.begin, 0);
}

void SplitCoilOperator::take_frame() {
  for (const Share& share : shares_) {
    if (share.coils) share.coils->set_point_spread(share.input.point_spread.data);
  }
}

void SplitCoilOperator::advance_window(const std::function<const int*(int rank)>& fills_window) {
  for (const int rank : group_.ranks()) {
    const Share& share = shares_[rank];
    if (!share.window) continue;
    const auto advance = [&](ArrayView<const Complex> newest, const Buffer<Complex>& window) {
      const int count = static_cast<int>(newest.size());
      map(group_.stream(rank), count,
          AdvanceWindow{count, window_frames_, newest.data, fills_window(rank), window.data()});
    };
    advance(share.input.images, share.window_data);
    advance(share.input.point_spread, share.window_point_spreads);
    share.window->set_point_spread(share.window_point_spreads.data());
  }
}

void SplitCoilOperator::expand(const Unknowns& estimate) {
  for (const int rank : group_.ranks()) {
    const Share& share = shares_[rank];
    if (share.coils) share.coils->expand(own_modes(estimate.values, rank), share.sensitivities.data());
  }
}

ModelPoint SplitCoilOperator::point_at(const Unknowns& estimate, int rank) const {
  return {signal(rank), model(rank).size, estimate.values[rank], shares_[rank].set_factors.data()};
}

void SplitCoilOperator::find_set_images(const Unknowns& estimate, Complex* images) const {
  ModelPoint point = point_at(estimate, 0);
  point.model.segments = {};
  map(group_.stream(0), {point.size, frames_of(estimate) * signal().maps() * point.size},
      EncodeMaps{point, nullptr, images});
}

const Complex* SplitCoilOperator::encode(const Unknowns& estimate, const Complex* steps, int rank) const {
  if (signal().is_identity()) return steps != nullptr ? steps : estimate.values[rank];
  const Share& share = shares_[rank];
  const int size = share.model.size;
  Complex* encodings = (steps != nullptr ? share.encoding_steps : share.encodings).data();
  map(group_.stream(rank), {size, frames_of(estimate) * signal().maps() * size},
      EncodeMaps{point_at(estimate, rank), steps, encodings});
  return encodings;
}

void SplitCoilOperator::apply_to_misfit(const Unknowns& estimate, const ScaleOn& data_scale) {
  // The operator is bilinear, so its value ρ·c is its derivative along (ρ, 0).
  apply(estimate, [&](int rank) {
    const Share& share = shares_[rank];
    const Complex* encodings = encode(estimate, nullptr, rank);
    return OperatorInput{.image = estimate.scope == Unknowns::Scope::kImageAndCoils ? encodings : nullptr,
                         .sensitivities = sensitivities(rank),
                         .image_step = encodings,
                         .mode_step = nullptr,
                         .data = uses_window(estimate) ? share.window_data.data() : share.input.images.data,
                         .data_scale = data_scale(rank)};
  });
}

void SplitCoilOperator::apply_to_step(const Unknowns& estimate, const ClonedSpan& step) {
  const bool has_modes = estimate.scope == Unknowns::Scope::kImageAndCoils;
  apply(estimate, [&](int rank) {
    const Complex* encodings =
        signal().is_identity() ? estimate.values[rank] : shares_[rank].encodings.data();
    return OperatorInput{.image = has_modes ? encodings : nullptr,
                         .sensitivities = sensitivities(rank),
                         .image_step = encode(estimate, step[rank], rank),
                         .mode_step = has_modes ? own_modes(step, rank) : nullptr,
                         .data = nullptr,
                         .data_scale = nullptr};
  });
}

PartialSums SplitCoilOperator::apply_on(int rank, const Unknowns& estimate,
                                        const OperatorInput& input) const {
  const Share& share = shares_[rank];
  const PartialSums of_encodings = (uses_window(estimate) ? share.window : share.coils)->apply(input);
  if (signal().is_identity()) return of_encodings;
  const int size = share.model.size;
  map(group_.stream(rank), {size, frames_of(estimate) * size},
      AdjoinEncodings{point_at(estimate, rank), of_encodings, share.map_gradient.data()});
  return {{share.map_gradient.data(), 1, frames_of(estimate) * frame_pixels()}, of_encodings.modes};
}

void SplitCoilOperator::apply(const Unknowns& estimate,
                              const std::function<OperatorInput(int rank)>& input_on) {
  if (group_.size() == 1) {
    shares_[0].result = apply_on(0, estimate, input_on(0));
    return;
  }
  const int count = estimate.values.size();
  const int all_pixels = frames_of(estimate) * frame_pixels();
  std::vector<float*> clones;
  for (const int rank : group_.ranks()) {
    Share& share = shares_[rank];
    const Range coils = share.input.coils;
    if (share.coils) {
      const Range mode_range{share.model.first_mode(coils.begin, 0), share.model.first_mode(coils.end, 0)};
      map(group_.stream(rank), count,
          PlaceOwnUnknowns{apply_on(rank, estimate, input_on(rank)), mode_range, total_[rank]});
    } else {
      group_.stream(rank).fill(total_[rank], 0, count * sizeof(Complex));
    }
    share.result = {{total_[rank], 1, all_pixels}, {total_[rank] + all_pixels, 1, modes_}};
    clones.push_back(&total_[rank]->re);
  }
  combine(group_, clones, 2 * count, Operation::kSum, std::nullopt);
}

}  // namespace tactus::mri
