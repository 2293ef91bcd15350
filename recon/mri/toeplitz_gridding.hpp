// Takes a frame from its samples to the image grid, after which the solver never sees a sample again: the
// normal equations need only the adjoint of the data and the point spread function (Wajer and Pruessmann,
// ISMRM 2001).
#pragma once

#include <memory>
#include <vector>

#include "kernels/array_view.hpp"
#include "kernels/mri/adjoint_nufft.hpp"
#include "kernels/mri/signal_model.hpp"
#include "kernels/segmented/exchanges.hpp"
#include "recon/mri/image_grid.hpp"

namespace tactus::mri {

/// One device's share of a gridded frame. In the sums, w are the weights, and x is in fields of view.
struct GriddedFrame {
  Range coils;  ///< the device's coils; without any, the views are null
  SignalModel signal;
  /// Σ w · value · exp(2πi k·x), as [encoding][coil]. Partitions have been taken to their slices.
  ArrayView<const Complex> images;
  /// Σ w · exp(2πi k·x) over the pixels in a field of view, as [encoding][quadrant].
  ArrayView<const Complex> point_spread;
  /// The images that show ρ, as [slice][coil]: those of the first set, with their segments joined.
  ArrayView<const Complex> object_images;
};

struct WeightedKspace {
  DeviceKspace kspace;              ///< is on the first device
  std::vector<float> ring_weights;  ///< see ring_weights.hpp
};

/// Each device of the group grids a share of the coils.
class ToeplitzGridding {
 public:
  enum class Inputs { kSets, kPartitions };

  /// All inputs have one shape, and the first one's time segments.
  ToeplitzGridding(DeviceGroup& group, const std::vector<WeightedKspace>& inputs, const ImageGrid& grid,
                   Inputs kind = Inputs::kSets);

  void run();
  /// Returns an entry for each rank.
  std::vector<GriddedFrame> output() const;

 private:
  struct Input {
    DeviceKspace kspace;  ///< has all coils, since a sample that is no number in one counts in none
    Buffer<float> ring_weights;
  };
  struct Share {
    Range coils;
    SignalModel signal;
    std::vector<Input> inputs;
    std::unique_ptr<AdjointNufft> nufft;
    Buffer<GridPoint> points;
    Buffer<Complex> values;
    Buffer<Complex> images;         ///< ends with the last input's point spread functions
    Buffer<Complex> point_spreads;  ///< stays empty for one input
    Buffer<Complex> joined_images;  ///< stays empty without segments
  };

  /// Returns where a device finds an array of the first one.
  template <class T>
  const T* on_device(int rank, const T* array, int count);
  void run(const Share& share, Stream& stream) const;

  DeviceGroup& group_;
  ImageGrid grid_;
  std::vector<Share> shares_;  ///< has an entry for each device that has coils
  std::vector<Buffer<std::byte>> copied_arrays_;
  std::vector<Transfer> copies_;
};

}  // namespace tactus::mri
