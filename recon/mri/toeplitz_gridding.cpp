#include "recon/mri/toeplitz_gridding.hpp"

#include "kernels/map.hpp"
#include "kernels/mri/coil_model.hpp"

namespace tactus::mri {

ToeplitzGridding::ToeplitzGridding(DeviceGroup& group, const DeviceKspace& input, const ImageGrid& grid,
                                   const std::vector<float>& ring_weights)
    : group_(group), grid_(grid), shares_(std::min(group.size(), input.coils)) {
  for (int rank = 0; rank < std::ssize(shares_); ++rank) {
    Stream& stream = group.stream(rank);
    Share& share = shares_[rank];
    share.coils = share_of(input.coils, rank, group.size());
    share.input = input;
    const GriddingShape shape{grid.size, share.coils.size() + kQuadrants, input.samples()};
    share.nufft = AdjointNufft::create(stream, shape);
    share.ring_weights = Buffer<float>(stream, ring_weights);
    share.points = Buffer<GridPoint>(stream, input.samples());
    share.values = Buffer<Complex>(stream, shape.channels * input.samples());
    share.images = Buffer<Complex>(stream, shape.channels * grid.size * grid.size);
    if (rank == 0) continue;
    share.copied_trajectory = Buffer<KPoint>(stream, input.samples());
    share.copied_data = Buffer<Complex>(stream, input.coils * input.samples());
    share.input.trajectory = share.copied_trajectory.data();
    share.input.data = share.copied_data.data();
    copies_.push_back(
        {rank, share.copied_trajectory.data(), 0, input.trajectory, share.copied_trajectory.bytes()});
    copies_.push_back({rank, share.copied_data.data(), 0, input.data, share.copied_data.bytes()});
  }
}

void ToeplitzGridding::run() {
  transfer(group_, copies_);
  for (int rank = 0; rank < std::ssize(shares_); ++rank) {
    const Share& share = shares_[rank];
    const int samples = share.input.samples();
    map(group_.stream(rank), samples,
        WeighSamples{share.input, grid_.matrix, grid_.size, share.ring_weights.data(), share.coils,
                     share.points.data(), share.values.data()});
    share.nufft->apply({share.points.data(), share.values.data(), samples}, share.images.data());
  }
}

std::vector<GriddedFrame> ToeplitzGridding::output() const {
  std::vector<GriddedFrame> frames(group_.size());
  std::transform(shares_.begin(), shares_.end(), frames.begin(), [&](const Share& share) {
    const int coils = share.coils.size();
    const ArrayView<const Complex> channels{share.images.data(), grid_.square(), coils + kQuadrants};
    return GriddedFrame{share.coils, channels.slice(0, coils), channels.slice(coils, kQuadrants)};
  });
  return frames;
}

}  // namespace tactus::mri
