#include "recon/overlay/structures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/error.hpp"
#include "kernels/xray/rays.hpp"

namespace tactus::overlay {
namespace {

using Index = std::array<int, 3>;

/// Splats of this radius leave no holes between voxels, which takes √½.
constexpr double kRadiusVoxels = 0.75;
constexpr std::size_t kMostSplats = 4'000'000;
constexpr std::uint32_t kDotBit = 1U << 30;
constexpr int kLabelBits = 29;  // They follow the threshold's.

struct Voxels {
  const Volume& volume;

  bool has(const Index& at) const {
    const Index& size = volume.grid.size;
    return std::min({at[0], at[1], at[2]}) >= 0 && at[0] < size[0] && at[1] < size[1] && at[2] < size[2];
  }
  std::size_t offset(const Index& at) const {
    return (std::size_t{1} * at[2] * volume.grid.size[1] + at[1]) * volume.grid.size[0] + at[0];
  }
  float operator()(const Index& at) const { return volume.values[offset(at)]; }

  void for_each(const auto& visit) const {
    const Index& size = volume.grid.size;
    for (int k = 0; k < size[2]; ++k) {
      for (int j = 0; j < size[1]; ++j) {
        for (int i = 0; i < size[0]; ++i) visit(Index{i, j, k});
      }
    }
  }
};

/// `bit_at` is 0 outside the structures. `share` tells how far the surface lies on the way to a neighbour.
Layer surface_of(const Voxels& voxels, const auto& bit_at, const auto& share) {
  const VoxelGrid& grid = voxels.volume.grid;
  const Transform to_mm = placement(grid);
  Layer layer;
  for (int axis = 0; axis < 3; ++axis) layer.half_axes[axis] = grid.steps[axis] * kRadiusVoxels;
  voxels.for_each([&](const Index& at) {
    const std::uint32_t bit = bit_at(at);
    if (bit == 0) return;
    // The surface is the plane through the crossings, whose distance is 1 / |slopes|.
    std::array<double, 3> slopes{};
    bool is_on_surface = false;
    for (int side = 0; side < 6; ++side) {
      const int sign = side % 2 == 0 ? 1 : -1;
      Index next = at;
      next[side / 2] += sign;
      if (voxels.has(next) && bit_at(next) == bit) continue;
      is_on_surface = true;
      const double slope = sign / std::max(voxels.has(next) ? share(at, next) : 0.5, 1e-3);
      slopes[side / 2] = slopes[side / 2] == 0 ? slope : 0;  // A sheet of one voxel stays where it is.
    }
    if (!is_on_surface) return;
    if (layer.splats.size() == kMostSplats) {
      throw Error(fmt::format("the structures have a surface of over {} voxels; draw fewer or smoother ones",
                              kMostSplats));
    }
    // The splat lies so deep that it just touches the surface.
    const Vec3<double> outward{slopes[0], slopes[1], slopes[2]};
    const double distance = length(outward) > 0 ? 1 / length(outward) : 0;
    const Vec3<double> centre = Vec3<double>{1.0 * at[0], 1.0 * at[1], 1.0 * at[2]} +
                                outward * (distance * (distance - kRadiusVoxels));
    layer.splats.push_back({to_floats(move_point(to_mm, centre)), bit});
  });
  return layer;
}

/// Marks the voxels above `high_hu`, and those within 2 mm or one voxel of them.
std::vector<std::uint8_t> near_bone(const Voxels& voxels, float high_hu) {
  constexpr double kBlurMm = 2;
  const VoxelGrid& grid = voxels.volume.grid;
  std::vector<std::uint8_t> marks(grid.voxels());
  std::ranges::transform(voxels.volume.values, marks.begin(), [&](float hu) { return hu > high_hu ? 1 : 0; });
  for (int axis = 0; axis < 3; ++axis) {
    const int reach = std::clamp(static_cast<int>(std::lround(kBlurMm / length(grid.steps[axis]))), 1, 8);
    const std::vector<std::uint8_t> before = marks;
    voxels.for_each([&](const Index& at) {
      if (before[voxels.offset(at)] == 0) return;
      Index next = at;
      for (next[axis] = std::max(at[axis] - reach, 0); next[axis] <= at[axis] + reach && voxels.has(next);
           ++next[axis])
        marks[voxels.offset(next)] = 1;
    });
  }
  return marks;
}

}  // namespace

Layer threshold_surface(const Volume& ct_hu, float low_hu, float high_hu) {
  const Voxels voxels{ct_hu};
  const std::vector<std::uint8_t> bone =
      std::isfinite(high_hu) ? near_bone(voxels, high_hu) : std::vector<std::uint8_t>();
  const auto bit_at = [&](const Index& at) {
    return voxels(at) >= low_hu && (bone.empty() || bone[voxels.offset(at)] == 0) ? 1U : 0U;
  };
  return surface_of(voxels, bit_at, [&](const Index& at, const Index& next) -> double {
    return voxels(next) < low_hu ? (voxels(at) - low_hu) / (voxels(at) - voxels(next)) : 0.5;
  });
}

Layer label_surfaces(const Volume& labels) {
  constexpr float kHighestLabel = 1 << 24;
  if (!std::ranges::all_of(labels.values, [](float label) {
        return label >= 0 && label <= kHighestLabel && label == std::floor(label);
      }))
    throw Error("the labels are not all whole numbers from 0 up; name a segmentation, and no image");
  const Voxels voxels{labels};
  const auto bit_at = [&](const Index& at) {
    const int label = static_cast<int>(voxels(at));
    return label > 0 ? 2U << (label - 1) % kLabelBits : 0U;
  };
  return surface_of(voxels, bit_at, [](const Index& /*at*/, const Index& /*next*/) { return 0.5; });
}

std::array<Layer, 2> point_marks(std::span<const Millimetres> points) {
  std::array<Layer, 2> layers{{{{}, {}, 1.2F}, {{}, {}, 7}}};
  for (const Millimetres& point : points) {
    layers[0].splats.push_back({to_floats(point), kDotBit});
    layers[1].splats.push_back({to_floats(point), kRingBit});
  }
  return layers;
}

}  // namespace tactus::overlay
