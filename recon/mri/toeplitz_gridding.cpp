#include "recon/mri/toeplitz_gridding.hpp"

#include "kernels/map.hpp"
#include "kernels/mri/slice_mixing.hpp"

namespace tactus::mri {

template <class T>
const T* ToeplitzGridding::on_device(int rank, const T* array, int count) {
  if (rank == 0 || count == 0) return array;
  const Buffer<std::byte>& copy = copied_arrays_.emplace_back(group_.stream(rank), count * sizeof(T));
  copies_.push_back({rank, copy.data(), 0, array, copy.bytes()});
  return reinterpret_cast<const T*>(copy.data());
}

ToeplitzGridding::ToeplitzGridding(DeviceGroup& group, const std::vector<WeightedKspace>& inputs,
                                   const ImageGrid& grid, Inputs kind)
    : group_(group), grid_(grid), shares_(std::min(group.size(), inputs.front().kspace.coils)) {
  const DeviceKspace& first = inputs.front().kspace;
  const std::size_t pixels = grid.square().area();
  for (int rank = 0; rank < std::ssize(shares_); ++rank) {
    Stream& stream = group.stream(rank);
    Share& share = shares_[rank];
    SignalModel& signal = share.signal;
    share.coils = share_of(first.coils, rank, group.size());
    (kind == Inputs::kSets ? signal.sets : signal.slices) = static_cast<int>(inputs.size());
    const auto [count, weights, phasors] = first.segments;
    signal.segments = {count, on_device(rank, weights, count * first.samples_per_readout),
                       on_device(rank, phasors, count * grid.matrix.area())};
    signal.matrix = grid.matrix;
    for (const WeightedKspace& input : inputs) {
      DeviceKspace own = input.kspace;
      own.trajectory = on_device(rank, own.trajectory, own.samples());
      own.data = on_device(rank, own.data, own.coils * own.samples());
      own.segments = signal.segments;
      share.inputs.push_back({own, Buffer<float>(stream, input.ring_weights)});
    }

    const int coils = share.coils.size();
    const GriddingShape shape{grid.size, signal.segment_count() * (coils + kQuadrants), first.samples()};
    share.nufft = AdjointNufft::create(stream, shape);
    share.points = Buffer<GridPoint>(stream, first.samples());
    share.values = Buffer<Complex>(stream, shape.channels * first.samples());
    share.images =
        Buffer<Complex>(stream, pixels * (signal.encodings() * coils + signal.segment_count() * kQuadrants));
    if (inputs.size() > 1)
      share.point_spreads = Buffer<Complex>(stream, pixels * signal.encodings() * kQuadrants);
    if (count > 0) share.joined_images = Buffer<Complex>(stream, pixels * coils);
  }
}

void ToeplitzGridding::run() {
  transfer(group_, copies_);
  for (int rank = 0; rank < std::ssize(shares_); ++rank) run(shares_[rank], group_.stream(rank));
}

void ToeplitzGridding::run(const Share& share, Stream& stream) const {
  const SignalModel& signal = share.signal;
  const int coil_pixels = share.coils.size() * grid_.square().area();
  const std::size_t spread_pixels = share.point_spreads.size() / share.inputs.size();
  Complex* images = share.images.data();
  for (int index = 0; const Input& input : share.inputs) {
    const int samples = input.kspace.samples();
    map(stream, samples,
        WeighSamples{input.kspace, grid_.matrix, grid_.size, input.ring_weights.data(), share.coils,
                     share.points.data(), share.values.data()});
    share.nufft->apply({share.points.data(), share.values.data(), samples}, images);
    images += signal.segment_count() * coil_pixels;
    // The next input's images will take the place of this one's point spread functions.
    stream.copy(share.point_spreads.data() + index++ * spread_pixels, images,
                spread_pixels * sizeof(Complex));
  }
  if (signal.slices > 1)
    map(stream, {coil_pixels, 1},
        MixSlices{SliceMatrix::to_slices(signal.slices), coil_pixels, share.images.data()});
  if (signal.segments.count > 0) {
    map(stream, {grid_.size, share.coils.size() * grid_.size},
        JoinSegments{signal, grid_.size, share.coils.size(), share.images.data(),
                     share.joined_images.data()});
  }
}

std::vector<GriddedFrame> ToeplitzGridding::output() const {
  std::vector<GriddedFrame> frames(group_.size(), {{}, shares_.front().signal, {}, {}, {}});
  std::transform(shares_.begin(), shares_.end(), frames.begin(), [&](const Share& share) {
    const SignalModel& signal = share.signal;
    const ArrayView<const Complex> images{share.images.data(), grid_.square(),
                                          signal.encodings() * share.coils.size()};
    const Complex* spreads =
        share.inputs.size() > 1 ? share.point_spreads.data() : images.data + images.size();
    const Complex* objects = signal.segments.count > 0 ? share.joined_images.data() : images.data;
    return GriddedFrame{.coils = share.coils,
                        .signal = signal,
                        .images = images,
                        .point_spread = {spreads, grid_.square(), signal.encodings() * kQuadrants},
                        .object_images = {objects, grid_.square(), signal.slices * share.coils.size()}};
  });
  return frames;
}

}  // namespace tactus::mri
