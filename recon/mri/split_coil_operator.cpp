#include "recon/mri/split_coil_operator.hpp"

#include "recon/mri/coil_basis.hpp"

namespace tactus::mri {
namespace {

constexpr int kMostCoilSums = 4;  // for a pixel, of the kernels that see every coil

int count_unknowns(const std::vector<GriddedFrame>& input, int size) {
  CoilModel all{size, 0, nullptr, nullptr};
  for (const GriddedFrame& frame : input) all.coils += frame.coils.size();
  return all.unknowns();
}

}  // namespace

SplitCoilOperator::SplitCoilOperator(DeviceGroup& group, const std::vector<GriddedFrame>& input,
                                     const ImageGrid& grid)
    : group_(group),
      basis_x_(group, coil_basis(grid.size, grid.support.width)),
      basis_y_(group, coil_basis(grid.size, grid.support.height)),
      unknowns_(count_unknowns(input, grid.size)),
      total_(group, Split::cloned(group.size() > 1 ? unknowns_ : 0)),
      scratch_(group, Split::cloned(group.size() > 1 ? kMostCoilSums * grid.size * grid.size : 0)) {
  for (const int rank : group.ranks()) {
    Stream& stream = group.stream(rank);
    const CoilModel own{grid.size, input[rank].coils.size(), basis_x_[rank], basis_y_[rank]};
    shares_.push_back({input[rank], own, own.coils > 0 ? CoilOperator::create(stream, own) : nullptr,
                       Buffer<Complex>(stream, own.pixels() * own.coils), PartialSums{}});
    if (group.size() > 1) coil_sums_.push_back(scratch_[rank]);
  }
}

const Complex* SplitCoilOperator::own_modes(const Unknowns& unknowns, int rank) const {
  return unknowns[rank] + model(rank).pixels() + shares_[rank].input.coils.begin * kModesPerCoil;
}

void SplitCoilOperator::set_point_spread() {
  for (const Share& share : shares_) {
    if (share.coils) share.coils->set_point_spread(share.input.point_spread.data);
  }
}

void SplitCoilOperator::expand(const Unknowns& estimate) {
  for (const int rank : group_.ranks()) {
    const Share& share = shares_[rank];
    if (share.coils) share.coils->expand(own_modes(estimate, rank), share.sensitivities.data());
  }
}

void SplitCoilOperator::apply_to_misfit(const Unknowns& estimate,
                                        const std::function<const float*(int rank)>& data_scale) {
  // The model is bilinear, so its value ρ·c is its derivative along (ρ, 0).
  apply([&](int rank) {
    return OperatorInput{.image = estimate[rank],
                         .sensitivities = sensitivities(rank),
                         .image_step = estimate[rank],
                         .mode_step = nullptr,
                         .data = data(rank),
                         .data_scale = data_scale(rank)};
  });
}

void SplitCoilOperator::apply_to_step(const Unknowns& estimate, const Unknowns& step) {
  apply([&](int rank) {
    return OperatorInput{.image = estimate[rank],
                         .sensitivities = sensitivities(rank),
                         .image_step = step[rank],
                         .mode_step = step.size() == unknowns_ ? own_modes(step, rank) : nullptr,
                         .data = nullptr,
                         .data_scale = nullptr};
  });
}

void SplitCoilOperator::apply(const std::function<OperatorInput(int rank)>& input_on) {
  if (group_.size() == 1) {
    shares_[0].result = shares_[0].coils->apply(input_on(0));
    return;
  }
  for (const int rank : group_.ranks()) {
    Share& share = shares_[rank];
    const int pixels = share.model.pixels();
    const Range coils = share.input.coils;
    if (share.coils) {
      const Range modes{coils.begin * kModesPerCoil, coils.end * kModesPerCoil};
      map(group_.stream(rank), unknowns_,
          PlaceOwnUnknowns{share.coils->apply(input_on(rank)), modes, total_[rank]});
    } else {
      group_.stream(rank).fill(total_[rank], 0, unknowns_ * sizeof(Complex));
    }
    share.result = {{total_[rank], 1, pixels}, {total_[rank] + pixels, 1, unknowns_ - pixels}};
  }
  all_reduce(total_);
}

}  // namespace tactus::mri
