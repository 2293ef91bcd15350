// Digitally reconstructed radiographs (DRRs), many at a time, as background work.
#pragma once

#include <memory>

#include "kernels/registration/density_volume.hpp"
#include "kernels/runtime/job_buffer.hpp"
#include "kernels/xray/rays.hpp"

namespace tactus {

/// A batch of radiographs to cast. Its arrays are in device memory.
struct DrrBatch {
  int count;
  Extent matrix;
  const RayCone* cones;  ///< has a cone for each DRR
  float* pixels;         ///< [DRR][y][x], in millimetres of water
};

/// A volume on a device. Destroying it can stall a GPU, so a background job does that in `Stream::in_gap`.
class RayCaster {
 public:
  /// `volume` has to outlive the result. If it has no voxels, `load` has to come first.
  static std::unique_ptr<RayCaster> create(Stream& stream, const DensityVolume& volume);
  virtual ~RayCaster() = default;

  /// What one holds on any device. A texture is stored in bricks, of a size that CUDA does not tell.
  static std::size_t device_bytes(const VoxelGrid& grid) {
    constexpr int kBrickSide = 32;
    std::size_t bytes = sizeof(DensityVolume::Voxel);
    for (const int side : grid.size) bytes *= divide_up(side, kBrickSide) * kBrickSide;
    return bytes;
  }

  /// Takes other voxels from device memory, which has to stay as it is until the next `load`.
  virtual void load(const DensityVolume::Voxel* voxels) = 0;
  /// Gives way to urgent work, and returns when all are done.
  virtual void cast(const DrrBatch& batch) = 0;
};

namespace cpu {
std::unique_ptr<RayCaster> ray_caster(Stream& stream, const DensityVolume& volume);
}
namespace cuda {
std::unique_ptr<RayCaster> ray_caster(Stream& stream, const DensityVolume& volume);
}

inline std::unique_ptr<RayCaster> RayCaster::create(Stream& stream, const DensityVolume& volume) {
  if constexpr (kHasCuda) {
    if (stream.device().is_gpu()) return cuda::ray_caster(stream, volume);
  }
  return cpu::ray_caster(stream, volume);
}

}  // namespace tactus
