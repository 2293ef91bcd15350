// What a `tomo` job leaves, and how another job reads that.
#pragma once

#include <vector>

#include "recon/tomo/problem.hpp"
#include "tools/jobs/job_kind.hpp"

namespace tactus::service {

/// As tomo::check_problem, but it also throws for a volume above the service's limit.
VoxelGrid checked_grid(const ScanGeometry& geometry, Extent matrix, const tomo::Options& options,
                       const Limits& limits);

/// Of the outcome's files.
std::uint64_t volume_file_bytes(const VoxelGrid& grid, const tomo::Options& options);

/// It copies no voxel.
Outcome tomo_outcome(const tomo::Options& options, tomo::Result result);

/// The volume of a `tomo` job, which may be deleted meanwhile.
class ReconstructedCt {
 public:
  /// Throws ApiError if the job has no result.
  explicit ReconstructedCt(const StoredJob& job);

  const VoxelGrid& grid() const { return grid_; }
  std::vector<float> read_hu() const;

 private:
  LongBytes file_;
  VoxelGrid grid_;
  std::string units_;
};

}  // namespace tactus::service
