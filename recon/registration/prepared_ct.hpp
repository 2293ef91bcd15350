#pragma once

#include <vector>

#include "kernels/registration/density_volume.hpp"
#include "kernels/stream.hpp"

namespace tactus::registration {

/// A CT as registration needs it: without the air around it, and at ever coarser scales. It lives on the
/// host and never changes, so any number of jobs on any devices can share it.
class PreparedCt {
 public:
  /// Works on the host, and gives way to urgent work if `stream` is the CPU's. Throws if the CT is blank.
  PreparedCt(Stream& stream, const Volume& ct_hu);

  /// The coarsest scale whose voxels' shortest edge is at most `edge_mm`, or else the finest.
  const DensityVolume& at_scale(double edge_mm) const;
  /// Whether the CT is a bone or a block that was cut out of a body.
  bool is_cut_out() const { return !contrast_scales_.empty(); }
  /// As `at_scale`, but what is cut out has only the density that it adds to the flesh around it in the
  /// views.
  const DensityVolume& contrast_at_scale(double edge_mm) const;
  const DensityVolume& finest() const { return scales_.front(); }
  /// Of all scales of both kinds.
  std::vector<VoxelGrid> grids() const;

 private:
  std::vector<DensityVolume> scales_;
  std::vector<DensityVolume> contrast_scales_;  ///< empty for a whole body
};

double shortest_edge_mm(const VoxelGrid& grid);

}  // namespace tactus::registration
