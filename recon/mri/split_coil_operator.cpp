#include "recon/mri/split_coil_operator.hpp"

#include "kernels/mri/newton_kernels.hpp"
#include "recon/mri/coil_basis.hpp"

namespace tactus::mri {
namespace {

constexpr int kMostCoilSums = 4;  // for a pixel, of the kernels that see every coil

int count_modes(const std::vector<GriddedFrame>& input) {
  int coils = 0;
  for (const GriddedFrame& frame : input) coils += frame.coils.size();
  return coils * kModesPerCoil;
}

}  // namespace

SplitCoilOperator::SplitCoilOperator(DeviceGroup& group, const std::vector<GriddedFrame>& input,
                                     const ImageGrid& grid, int window_frames)
    : group_(group),
      basis_x_(group, coil_basis(grid.size, grid.support.width)),
      basis_y_(group, coil_basis(grid.size, grid.support.height)),
      modes_(count_modes(input)),
      window_frames_(window_frames),
      total_(group, Split::cloned(group.size() > 1 ? window_frames * grid.square().area() + modes_ : 0)),
      scratch_(group, Split::cloned(group.size() > 1 ? kMostCoilSums * grid.size * grid.size : 0)) {
  for (const int rank : group.ranks()) {
    Stream& stream = group.stream(rank);
    CoilModel own{grid.size, input[rank].coils.size(), basis_x_[rank], basis_y_[rank]};
    shares_.push_back({input[rank], own, own.coils > 0 ? CoilOperator::create(stream, own) : nullptr,
                       Buffer<Complex>(stream, own.pixels() * own.coils), PartialSums{}});
    if (group.size() > 1) coil_sums_.push_back(scratch_[rank]);
    if (window_frames == 1 || own.coils == 0) continue;
    own.frames = window_frames;
    Share& share = shares_.back();
    share.window = CoilOperator::create(stream, own);
    share.window_data = Buffer<Complex>(stream, window_frames * share.input.images.size());
    share.window_point_spreads = Buffer<Complex>(stream, window_frames * share.input.point_spread.size());
  }
}

const Complex* SplitCoilOperator::own_modes(const ClonedSpan& unknowns, int rank) const {
  return unknowns[rank] + pixels() + shares_[rank].input.coils.begin * kModesPerCoil;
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

void SplitCoilOperator::apply_to_misfit(const Unknowns& estimate, const ScaleOn& data_scale) {
  // The model is bilinear, so its value ρ·c is its derivative along (ρ, 0).
  apply(estimate, [&](int rank) {
    const Share& share = shares_[rank];
    return OperatorInput{
        .image = estimate.scope == Unknowns::Scope::kImageAndCoils ? estimate.values[rank] : nullptr,
        .sensitivities = sensitivities(rank),
        .image_step = estimate.values[rank],
        .mode_step = nullptr,
        .data = uses_window(estimate) ? share.window_data.data() : data(rank),
        .data_scale = data_scale(rank)};
  });
}

void SplitCoilOperator::apply_to_step(const Unknowns& estimate, const ClonedSpan& step) {
  const bool has_modes = estimate.scope == Unknowns::Scope::kImageAndCoils;
  apply(estimate, [&](int rank) {
    return OperatorInput{.image = has_modes ? estimate.values[rank] : nullptr,
                         .sensitivities = sensitivities(rank),
                         .image_step = step[rank],
                         .mode_step = has_modes ? own_modes(step, rank) : nullptr,
                         .data = nullptr,
                         .data_scale = nullptr};
  });
}

void SplitCoilOperator::apply(const Unknowns& estimate,
                              const std::function<OperatorInput(int rank)>& input_on) {
  const auto apply_on = [&](int rank) {
    const Share& share = shares_[rank];
    return (uses_window(estimate) ? share.window : share.coils)->apply(input_on(rank));
  };
  if (group_.size() == 1) {
    shares_[0].result = apply_on(0);
    return;
  }
  const int count = estimate.values.size();
  const int all_pixels = (uses_window(estimate) ? window_frames_ : 1) * pixels();
  std::vector<float*> clones;
  for (const int rank : group_.ranks()) {
    Share& share = shares_[rank];
    const Range coils = share.input.coils;
    if (share.coils) {
      const Range mode_range{coils.begin * kModesPerCoil, coils.end * kModesPerCoil};
      map(group_.stream(rank), count, PlaceOwnUnknowns{apply_on(rank), mode_range, total_[rank]});
    } else {
      group_.stream(rank).fill(total_[rank], 0, count * sizeof(Complex));
    }
    share.result = {{total_[rank], 1, all_pixels}, {total_[rank] + all_pixels, 1, modes_}};
    clones.push_back(&total_[rank]->re);
  }
  combine(group_, clones, 2 * count, Operation::kSum, std::nullopt);
}

}  // namespace tactus::mri
