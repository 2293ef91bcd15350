#pragma once

#include <span>

#include "kernels/registration/ray_caster.hpp"
#include "kernels/tomo/correction_kernels.hpp"
#include "recon/tomo/corrections/binning.hpp"
#include "recon/tomo/plan.hpp"

namespace tactus::tomo {

/// The metal of a scan, and the object without it. Both are on the host.
struct MetalModel {
  Millimetres centre;  ///< of the field of view
  double voxel_mm;
  DensityVolume mask;   ///< is DensityVolume::kWater in metal, and 0 elsewhere
  DensityVolume prior;  ///< has no voxels while nothing is known of the object
  float prior_per_mm;   ///< is the attenuation that DensityVolume::kWater stands for in the prior
  float edge_per_mm;    ///< is the attenuation at which a piece of metal ends
};

/// Applies a plan's corrections to line integrals on a device: for metal, then scatter, then hardening. All
/// its work gives way to urgent work.
class ViewCorrector {
 public:
  /// `plan` has to outlive it.
  ViewCorrector(Stream& stream, const ReconstructionPlan& plan, int most_views);

  static std::size_t device_bytes(const ReconstructionPlan& plan, int most_views);
  /// What it holds at most, with a mask and a prior of up to that grid, and with scatter.
  static std::size_t most_device_bytes(const ReconstructionPlan& plan, int most_views, const VoxelGrid& grid);

  /// `integrals` is in device memory, with a layer for each of the views.
  void apply(std::span<const int> views, ArrayView<float> integrals);
  /// Call this last. It frees the textures when no frame is due, which a destructor cannot wait for.
  void release();

 private:
  void fill_metal(std::span<const int> views, const IntegralViews& integrals);
  void cast(RayCaster& caster, const VoxelGrid& grid, std::span<const int> views);
  void subtract_scatter(int count, const IntegralViews& integrals);

  Stream& stream_;
  const ReconstructionPlan& plan_;
  Binning binning_;  ///< of the rays that are cast
  Extent cells_;     ///< of the scatter
  std::unique_ptr<RayCaster> mask_;
  std::unique_ptr<RayCaster> prior_;
  JobBuffer<RayCone> cones_;
  JobBuffer<float> casts_;
  JobBuffer<std::uint8_t> trace_;
  JobBuffer<Range> lit_;
  JobBuffer<float> scatter_;
};

}  // namespace tactus::tomo
