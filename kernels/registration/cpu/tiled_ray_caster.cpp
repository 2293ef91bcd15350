// DRRs on the CPU. The rays of a tile cross the volume together, plane by plane, so that they share their
// cache lines and fill the lanes of vectors.
#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "kernels/cpu/host_rows.hpp"
#include "kernels/registration/ray_caster.hpp"

namespace tactus::cpu {
namespace {

using Voxel = DensityVolume::Voxel;

constexpr int kTileSide = 16;
constexpr int kTileRays = kTileSide * kTileSide;

/// The volume as a stack of planes across one axis. The voxels of a row are neighbours in memory.
struct PlaneStack {
  const Voxel* voxels;
  std::size_t plane_pitch;
  int row_pitch;
  int column_axis;
  int row_axis;
  int columns;
  int rows;
};

/// The rays of a tile that go the same way through one stack. The others stay in its empty corner.
struct alignas(64) Bundle {
  float column[kTileRays]{};  ///< in plane 0
  float row[kTileRays]{};
  float column_step[kTileRays]{};
  float row_step[kTileRays]{};
  float step_mm[kTileRays]{};
  int first_plane = DensityVolume::kLongestSide;
  int end_plane = 0;

  void add(int lane, const Ray& ray, const PlaneStack& stack) {
    column[lane] = along(stack.column_axis, ray.origin);
    row[lane] = along(stack.row_axis, ray.origin);
    column_step[lane] = along(stack.column_axis, ray.step);
    row_step[lane] = along(stack.row_axis, ray.step);
    step_mm[lane] = ray.step_mm;
    first_plane = std::min(first_plane, ray.first_plane);
    end_plane = std::max(end_plane, ray.end_plane);
  }
};

/// Interpolates between the two voxels of a little-endian pair.
TACTUS_PORTABLE float blend(std::uint32_t pair, float weight) {
  const auto left = static_cast<float>(static_cast<int>(pair & UINT16_MAX));
  const auto right = static_cast<float>(static_cast<int>(pair >> 16));
  return left + weight * (right - left);
}

/// Adds the bundle's integrals to `water_mm`. A ray outside the volume is held on its empty border. Fetching
/// has a scalar loop of its own, since gather instructions are slower than that on many CPUs.
TACTUS_WIDELY_VECTORIZED void integrate(const Bundle& bundle, const PlaneStack stack, float* water_mm) {
  alignas(64) float sums[kTileRays]{};
  alignas(64) int offsets[kTileRays];
  alignas(64) float column_weights[kTileRays];
  alignas(64) float row_weights[kTileRays];
  alignas(64) std::uint32_t upper[kTileRays];
  alignas(64) std::uint32_t lower[kTileRays];
  for (int plane = bundle.first_plane; plane < bundle.end_plane; ++plane) {
    for (int ray = 0; ray < kTileRays; ++ray) {
      const float x =
          clamped(bundle.column[ray] + plane * bundle.column_step[ray], 0.0F, stack.columns - 1.0F);
      const float y = clamped(bundle.row[ray] + plane * bundle.row_step[ray], 0.0F, stack.rows - 1.0F);
      const int column = smaller(static_cast<int>(x), stack.columns - 2);
      const int row = smaller(static_cast<int>(y), stack.rows - 2);
      offsets[ray] = row * stack.row_pitch + column;
      column_weights[ray] = x - column;
      row_weights[ray] = y - row;
    }
    const Voxel* voxels = stack.voxels + plane * stack.plane_pitch;
#pragma GCC unroll 8
    for (int ray = 0; ray < kTileRays; ++ray) {
      std::memcpy(&upper[ray], voxels + offsets[ray], sizeof(upper[ray]));
      std::memcpy(&lower[ray], voxels + stack.row_pitch + offsets[ray], sizeof(lower[ray]));
    }
    for (int ray = 0; ray < kTileRays; ++ray) {
      const float above = blend(upper[ray], column_weights[ray]);
      sums[ray] += above + row_weights[ray] * (blend(lower[ray], column_weights[ray]) - above);
    }
  }
  for (int ray = 0; ray < kTileRays; ++ray)
    water_mm[ray] += sums[ray] * bundle.step_mm[ray] / DensityVolume::kWater;
}

class TiledRayCaster final : public RayCaster {
 public:
  TiledRayCaster(Stream& stream, const DensityVolume& volume)
      : stream_(stream),
        size_(volume.grid.size),
        box_(RayBox::of(volume.grid)),
        transposed_(stream.allocate(volume.grid.voxels() * sizeof(Voxel), Residence::kDevice)) {
    if (volume.voxels) load(volume.voxels.get());
  }

  void load(const Voxel* voxels) override {
    const int width = size_[0];
    const int height = size_[1];
    const int depth = size_[2];
    const int slice = width * height;
    auto* transposed = static_cast<Voxel*>(transposed_.get());
    for_each_row(stream_, depth * width, height, [=](int row) {
      const Voxel* from = voxels + row / width * slice + row % width;
      for (int j = 0; j < height; ++j) transposed[row * height + j] = from[j * width];
    });
    stacks_ = {{{transposed, std::size_t{1} * height, slice, 1, 2, height, depth},
                {voxels, std::size_t{1} * width, slice, 0, 2, width, depth},
                {voxels, std::size_t{1} * slice, width, 0, 1, width, height}}};
  }

  void cast(const DrrBatch& batch) override {
    const int across = divide_up(batch.matrix.width, kTileSide);
    work_through(stream_, across * divide_up(batch.matrix.height, kTileSide) * batch.count, [&](int item) {
      const int tile = item / batch.count;  // items that follow each other read the same part of the volume
      cast_tile(batch, item % batch.count, tile % across * kTileSide, tile / across * kTileSide);
    });
  }

 private:
  void cast_tile(const DrrBatch& batch, int drr, int left, int top) const {
    const int width = std::min(kTileSide, batch.matrix.width - left);
    const int height = std::min(kTileSide, batch.matrix.height - top);
    // Rays that go the same way also have the same planes behind the source. Most tiles need one bundle.
    std::optional<Bundle> bundles[3][2];
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        const Ray ray = box_.trace(batch.cones[drr], left + x, top + y);
        if (!ray.hits()) continue;
        std::optional<Bundle>& bundle = bundles[ray.axis][ray.descends];
        (bundle ? *bundle : bundle.emplace()).add(y * kTileSide + x, ray, stacks_[ray.axis]);
      }
    }
    float water_mm[kTileRays]{};
    for (int axis = 0; axis < 3; ++axis) {
      for (const std::optional<Bundle>& bundle : bundles[axis]) {
        if (bundle) integrate(*bundle, stacks_[axis], water_mm);
      }
    }
    float* corner = batch.pixels + (drr * batch.matrix.height + top) * batch.matrix.width + left;
    for (int y = 0; y < height; ++y)
      std::copy_n(water_mm + y * kTileSide, width, corner + y * batch.matrix.width);
  }

  Stream& stream_;
  std::array<int, 3> size_;
  RayBox box_;
  Memory transposed_;  ///< [k][i][j], for rays along the first axis
  std::array<PlaneStack, 3> stacks_{};
};

}  // namespace

std::unique_ptr<RayCaster> ray_caster(Stream& stream, const DensityVolume& volume) {
  return std::make_unique<TiledRayCaster>(stream, volume);
}

}  // namespace tactus::cpu
