#include "recon/tomo/corrections/metal_mask.hpp"

#include "recon/tomo/ray_cones.hpp"

namespace tactus::tomo {
namespace {

using Voxel = DensityVolume::Voxel;
constexpr auto kMetal = static_cast<Voxel>(DensityVolume::kWater);

VoxelBox around(const VoxelGrid& grid, int voxel, int reach) {
  const auto [width, height, depth] = grid.size;
  const auto near = [&](int index, int count) { return Range{index, index + 1}.widened(reach, count); };
  return {near(voxel % width, width), near(voxel / width % height, height),
          near(voxel / (width * height), depth)};
}

template <class Visit>
void visit_box(const VoxelGrid& grid, const VoxelBox& box, const Visit& visit) {
  for (int k = box[2].begin; k < box[2].end; ++k) {
    for (int j = box[1].begin; j < box[1].end; ++j) {
      for (int i = box[0].begin; i < box[0].end; ++i) visit((k * grid.size[1] + j) * grid.size[0] + i);
    }
  }
}

/// Tells which voxels of a volume are metal.
class MetalVoxels {
 public:
  /// Metal begins above the threshold, and goes on through neighbours of nearly that density, so that no
  /// implant is cut in two. Its blurred edge adds one voxel, down to half the threshold.
  MetalVoxels(Stream& stream, const Volume& volume, float threshold)
      : volume_(volume), is_metal_(volume.values.size()) {
    constexpr float kJoiningShare = 0.6F;
    constexpr std::size_t kVoxelsInTurn = 256;
    std::vector<int> open = seeds(stream, threshold);
    std::vector<bool> is_core(volume.values.size());
    for (const int voxel : open) is_core[voxel] = true;
    const auto grow = [&](int voxel) {
      const float densest = densest_near(voxel);
      const VoxelBox near = around(volume.grid, voxel, 1);
      for (int axis = 0; axis < 3; ++axis) {
        Range& range = box_[axis];
        range = range.empty()
                    ? near[axis]
                    : Range{std::min(range.begin, near[axis].begin), std::max(range.end, near[axis].end)};
      }
      visit_box(volume.grid, near, [&](int other) {
        const float value = volume.values[other];
        if (value > larger(threshold / 2, kShareOfNeighbours * densest)) is_metal_[other] = true;
        if (is_core[other] || !(value > kJoiningShare * larger(threshold, densest))) return;
        is_core[other] = true;
        open.push_back(other);
      });
    };
    while (!open.empty()) {
      cpu::for_each_row(stream, 1, 1, [&](int /*row*/) {  // which gives way between the turns
        for (std::size_t turn = 0; turn < kVoxelsInTurn && !open.empty(); ++turn) {
          const int voxel = open.back();
          open.pop_back();
          grow(voxel);
        }
      });
    }
  }

  /// Is empty without metal.
  const VoxelBox& box() const { return box_; }
  bool contains(int i, int j, int k) const {
    return is_metal_[(k * volume_.grid.size[1] + j) * volume_.grid.size[0] + i];
  }

 private:
  /// Streaks from very dense metal also pass the threshold, but not this share of the densest voxel near
  /// them.
  static constexpr float kShareOfNeighbours = 0.12F;

  float densest_near(int voxel) const {
    float densest = 0;
    visit_box(volume_.grid, around(volume_.grid, voxel, 2),
              [&](int other) { densest = larger(densest, volume_.values[other]); });
    return densest;
  }

  std::vector<int> seeds(Stream& stream, float threshold) const {
    const int width = volume_.grid.size[0];
    std::vector<std::vector<int>> rows(volume_.values.size() / width);
    cpu::for_each_row(stream, static_cast<int>(rows.size()), width, [&](int row) {
      for (int voxel = row * width; voxel < (row + 1) * width; ++voxel) {
        const float value = volume_.values[voxel];
        if (value > threshold && value > kShareOfNeighbours * densest_near(voxel)) rows[row].push_back(voxel);
      }
    });
    std::vector<int> all;
    for (const std::vector<int>& row : rows) all.insert(all.end(), row.begin(), row.end());
    return all;
  }

  const Volume& volume_;
  std::vector<bool> is_metal_;
  VoxelBox box_{};
};

/// Thick metal looks hollow, since no radiation gets through it. So what a slice's metal encloses counts too.
void fill_holes(Voxel* slice, Extent plane) {
  std::vector<bool> is_outside(plane.area());
  std::vector<int> open{0};
  is_outside.front() = true;
  while (!open.empty()) {
    const int voxel = open.back();
    open.pop_back();
    // A step beyond a row's end leads from the frame to the frame.
    for (const int next : {voxel - 1, voxel + 1, voxel - plane.width, voxel + plane.width}) {
      if (next < 0 || next >= plane.area() || is_outside[next] || slice[next] != 0) continue;
      is_outside[next] = true;
      open.push_back(next);
    }
  }
  for (int voxel = 0; voxel < plane.area(); ++voxel) slice[voxel] = is_outside[voxel] ? 0 : kMetal;
}

}  // namespace

VoxelGrid part_of(VoxelGrid grid, const VoxelBox& box) {
  for (int axis = 0; axis < 3; ++axis) {
    grid.size[axis] = box[axis].size();
    grid.origin = grid.origin + grid.steps[axis] * (1.0 * box[axis].begin);
  }
  return grid;
}

std::optional<MetalMask> metal_mask(Stream& stream, const Volume& volume, float threshold) {
  const MetalVoxels metal(stream, volume, threshold);
  const VoxelBox& box = metal.box();
  if (box[0].empty()) return std::nullopt;
  DensityVolume mask = framed_volume(stream, part_of(volume.grid, box), [&](int i, int j, int k) -> Voxel {
    return metal.contains(i + box[0].begin, j + box[1].begin, k + box[2].begin) ? kMetal : 0;
  });
  const Extent plane{mask.grid.size[0], mask.grid.size[1]};
  cpu::for_each_row(stream, mask.grid.size[2], plane.area(),
                    [&](int k) { fill_holes(mask.row(0, k), plane); });
  const std::ptrdiff_t voxels = std::count(mask.voxels.get(), mask.voxels.get() + mask.grid.voxels(), kMetal);
  return MetalMask{box, std::move(mask), voxels};
}

}  // namespace tactus::tomo
