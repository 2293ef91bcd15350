// Takes a frame from its samples to the image grid, after which the solver never sees a sample again: the
// normal equations need only the adjoint of the data and the point spread function (Wajer and Pruessmann,
// ISMRM 2001).
#pragma once

#include <memory>
#include <vector>

#include "kernels/array_view.hpp"
#include "kernels/mri/adjoint_nufft.hpp"
#include "kernels/mri/sample_kernels.hpp"
#include "kernels/segmented/exchanges.hpp"
#include "recon/mri/image_grid.hpp"

namespace tactus::mri {

/// One device's share of a gridded frame. In the sums, w are the weights, and x is in fields of view.
struct GriddedFrame {
  Range coils;                      ///< the device's coils; without any, the views are null
  ArrayView<const Complex> images;  ///< Σ w · value · exp(2πi k·x), with a layer for each coil
  /// Σ w · exp(2πi k·x) over the pixels in a field of view, with a layer for each quadrant.
  ArrayView<const Complex> point_spread;
};

/// Each device of the group grids a share of the coils.
class ToeplitzGridding {
 public:
  /// `input` is on the first device. `ring_weights` are those of ring_weights.hpp.
  ToeplitzGridding(DeviceGroup& group, const DeviceKspace& input, const ImageGrid& grid,
                   const std::vector<float>& ring_weights);

  void run();
  /// Returns an entry for each rank.
  std::vector<GriddedFrame> output() const;

 private:
  struct Share {
    Range coils;
    DeviceKspace input;  ///< has all coils, since a sample that is no number in one counts in none
    Buffer<KPoint> copied_trajectory;
    Buffer<Complex> copied_data;
    std::unique_ptr<AdjointNufft> nufft;
    Buffer<float> ring_weights;
    Buffer<GridPoint> points;
    Buffer<Complex> values;
    Buffer<Complex> images;
  };

  DeviceGroup& group_;
  ImageGrid grid_;
  std::vector<Share> shares_;  ///< has an entry for each device that has coils
  std::vector<Transfer> copies_;
};

}  // namespace tactus::mri
