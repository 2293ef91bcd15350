// The coils' sensitivities as an output. Their root sum of squares is 1, and the combined image times a
// coil's map is that coil's image. Tested by tests/protocols/stages/test_coil_maps.py.
#pragma once

#include <optional>
#include <vector>

#include "kernels/mri/coil_map_kernels.hpp"
#include "kernels/mri/image_kernels.hpp"
#include "kernels/segmented/device_group.hpp"
#include "recon/mri/image_queue.hpp"

namespace tactus::mri {

class Nlinv;

/// It allocates and queues nothing unless the maps are requested. They follow the images through a
/// look-ahead, and lie on the group's first device.
class CoilMaps {
 public:
  CoilMaps(DeviceGroup& group, Extent matrix, int coils, int lookahead_frames = 0)
      : group_(group), matrix_(matrix), coils_(coils), lookahead_frames_(lookahead_frames) {}
  /// This one also takes a solver's sensitivities, which lie on `grid`.
  CoilMaps(DeviceGroup& group, Extent matrix, int coils, int lookahead_frames, Extent grid)
      : CoilMaps(group, matrix, coils, lookahead_frames) {
    solver_grid_ = grid;
  }

  /// Returns where the maps will be. Call it before any work is recorded.
  ArrayView<const Complex> request();

  /// Queues the maps of a new frame, whose coil images have been combined into `image`.
  void take_frame(const CoilImages& coil_images, ArrayView<const Complex> image);
  /// Queues the maps of the solver's newest frame, and of the earlier ones whose images it has revised.
  /// `references` are those that the images were combined with.
  void take_frame(Nlinv& solver, const std::vector<PhaseReference>& references, int slice);
  /// See ImageQueue::put_out.
  void put_out(int age) const {
    if (maps_) maps_->put_out(age);
  }

 private:
  /// Queues what brings the sensitivities of all coils to the first device, and returns them.
  const Complex* gather_sensitivities(const Nlinv& solver, int slice);

  DeviceGroup& group_;
  Extent matrix_;
  int coils_;
  int lookahead_frames_;
  std::optional<Extent> solver_grid_;
  std::optional<ImageQueue> maps_;  ///< each entry has the coils below each other
  Buffer<Complex> combined_;        ///< the solver's sensitivities, combined as its images are
  Buffer<Complex> gathered_;        ///< stays empty on one device
};

}  // namespace tactus::mri
