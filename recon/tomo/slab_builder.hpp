#pragma once

#include "recon/tomo/backprojector.hpp"
#include "recon/tomo/corrections/view_corrector.hpp"
#include "recon/tomo/view_loader.hpp"

namespace tactus::tomo {

/// Some slices of an FDK or tomosynthesis volume on a device, which take their views as they come. All its
/// work gives way to urgent work, and only its construction allocates device memory.
class SlabBuilder {
 public:
  /// `plan` has to outlive it.
  SlabBuilder(Stream& stream, const ReconstructionPlan& plan, const Calibration& calibration, bool has_floats,
              Range slices);

  static std::size_t device_bytes(const ReconstructionPlan& plan, const Calibration& calibration, int slices);

  /// Adds any number of views, from the one numbered `first` on.
  void add(int first, std::span<const SharedCounts> counts);
  /// Copies this slab's parts of the middle slices, as far as they have grown.
  void copy_to(MiddleSlices& slices);
  /// Call this last. It writes the slab's slices of `volume`, in host memory.
  void finish(ArrayView<float> volume);

 private:
  void divide_by_coverage();

  Stream& stream_;
  const ReconstructionPlan& plan_;
  ViewLoader loader_;
  ViewCorrector corrector_;
  Backprojector backprojector_;
  JobBuffer<float> integrals_;
  JobBuffer<float> voxels_;
  JobBuffer<float> coverage_;  ///< is used only for tomosynthesis
  JobBuffer<float> middle_;
  Slab slab_;
};

/// Clears what is outside the field of view, converts the units, and copies a slab to its place in `volume`.
void deliver(Stream& stream, const ReconstructionPlan& plan, const Slab& slab, ArrayView<float> volume);

}  // namespace tactus::tomo
