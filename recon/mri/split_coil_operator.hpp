#pragma once

#include <functional>
#include <optional>

#include "kernels/mri/coil_operator.hpp"
#include "kernels/mri/split_coil_kernels.hpp"
#include "kernels/segmented/collectives.hpp"
#include "recon/cloned_span.hpp"
#include "recon/mri/toeplitz_gridding.hpp"

namespace tactus::mri {

/// A vector of unknowns, and what it consists of.
struct Unknowns {
  enum class Scope {
    kImageAndCoils,  ///< the newest frame's maps, and then the modes
    kImage,          ///< those maps, with fixed coils
    kWindow,         ///< the maps of the window's frames, oldest first, with fixed coils
  };

  Scope scope;
  ClonedSpan values;
};

/// The signal model and CoilOperator on a group. Each device has a share of the coils, and a clone of all
/// unknowns: the modes are so few that they ride along with the image, and the solver's dot products then
/// need no exchange of their own.
class SplitCoilOperator {
 public:
  SplitCoilOperator(DeviceGroup& group, const std::vector<GriddedFrame>& input, const ImageGrid& grid,
                    int window_frames);

  /// Counts the modes of all coils.
  int modes() const { return modes_; }
  /// Returns the model of a device's own coils.
  const CoilModel& model(int rank) const { return shares_[rank].model; }
  /// Only a device that has coils can read the segments' arrays.
  const SignalModel& signal(int rank = 0) const { return shares_[rank].input.signal; }
  const Complex* object_images(int rank) const { return shares_[rank].input.object_images.data; }
  /// Returns the gridded images of a set's first segment.
  const Complex* set_data(int rank, int set) const {
    return shares_[rank].input.images.slice(set * signal().segment_count() * model(rank).coils).data;
  }
  const Complex* point_spread(int rank) const { return shares_[rank].input.point_spread.data; }
  Complex* sensitivities(int rank) const { return shares_[rank].sensitivities.data(); }

  using ScaleOn = std::function<const float*(int rank)>;

  /// Makes the input the newest frame.
  void take_frame();
  /// Puts the newest frame into the window. If the flag `fills_window(rank)` is set, it replaces all others.
  void advance_window(const std::function<const int*(int rank)>& fills_window);
  /// Brings the sensitivities up to date with the estimate's modes.
  void expand(const Unknowns& estimate);
  /// Queues the gradient of the data term at the estimate, with the data times `*data_scale(rank)`.
  void apply_to_misfit(const Unknowns& estimate, const ScaleOn& data_scale);
  /// Queues the normal operator at the estimate of the last `apply_to_misfit`, times `step`.
  void apply_to_step(const Unknowns& estimate, const ClonedSpan& step);
  /// Queues the images of all sets at the estimate, on the first device.
  void find_set_images(const Unknowns& estimate, Complex* images) const;
  /// Returns the last application's result, over all coils.
  PartialSums result(int rank) const { return shares_[rank].result; }

  /// Returns `kernel_for` with kernels that see every coil, on `root` or else on all devices.
  template <class KernelFor>
  auto over_all_coils(const KernelFor& kernel_for, std::optional<int> root = {}) {
    using Store = StoreCoilSums<decltype(kernel_for(0))>;
    const auto sums_on = [this](int rank) {
      return coil_sums_.empty() ? nullptr : reinterpret_cast<Store::Result*>(coil_sums_[rank]);
    };
    if (group_.size() > 1) {
      const int count = kernel_for(0).count();
      for (const int rank : group_.ranks())
        map(group_.stream(rank), count, Store{kernel_for(rank), sums_on(rank)});
      combine(group_, coil_sums_, count * Store::Result::kCount, Operation::kSum, root);
    }
    return [=](int rank) {
      auto kernel = kernel_for(rank);
      kernel.all_coils = sums_on(rank);
      return kernel;
    };
  }

 private:
  struct Share {
    GriddedFrame input;
    CoilModel model;
    std::unique_ptr<CoilOperator> coils;  ///< null if it has none
    Buffer<Complex> sensitivities;
    PartialSums result;
    // These stay empty if the window has only one frame.
    std::unique_ptr<CoilOperator> window = nullptr;
    Buffer<Complex> window_data = {};
    Buffer<Complex> window_point_spreads = {};
    // These stay empty if the maps are the encodings.
    Buffer<Complex> set_factors = {};
    Buffer<Complex> encodings = {};
    Buffer<Complex> encoding_steps = {};
    Buffer<Complex> map_gradient = {};
  };

  int frame_pixels() const { return signal().maps() * model(0).pixels(); }
  int frames_of(const Unknowns& estimate) const { return uses_window(estimate) ? window_frames_ : 1; }
  bool uses_window(const Unknowns& estimate) const {
    return estimate.scope == Unknowns::Scope::kWindow && window_frames_ > 1;
  }
  const Complex* own_modes(const ClonedSpan& unknowns, int rank) const;
  ModelPoint point_at(const Unknowns& estimate, int rank) const;
  /// Queues the encodings at the estimate, or their derivative along `steps`, and returns them.
  const Complex* encode(const Unknowns& estimate, const Complex* steps, int rank) const;
  /// Applies the operator for one device's coils, and then the adjoint of the signal model.
  PartialSums apply_on(int rank, const Unknowns& estimate, const OperatorInput& input) const;
  void apply(const Unknowns& estimate, const std::function<OperatorInput(int rank)>& input_on);

  DeviceGroup& group_;
  Segmented<float> basis_x_;
  Segmented<float> basis_y_;
  int modes_;
  int window_frames_;
  // These three stay empty on one device.
  Segmented<Complex> total_;
  Segmented<float> scratch_;
  std::vector<float*> coil_sums_;  ///< the clones of scratch_
  std::vector<Share> shares_;
};

}  // namespace tactus::mri
