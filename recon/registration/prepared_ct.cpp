#include "recon/registration/prepared_ct.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <span>

#include "kernels/cpu/host_rows.hpp"
#include "kernels/error.hpp"
#include "kernels/math/pixel_math.hpp"
#include "kernels/math/transform.hpp"

namespace tactus::registration {
namespace {

using Voxel = DensityVolume::Voxel;
using Index = std::array<int, 3>;

constexpr float kAirHu = -1000;
constexpr float kMatterAboveHu = -900;  // clear of the noise in air

void check_sizes(const Volume& ct) {
  const Index& size = ct.grid.size;
  constexpr int kLongestSide = DensityVolume::kLongestSide - 2;
  constexpr std::size_t kMostVoxels = 1 << 30;  // with a border they still fit an int
  const auto [shortest, longest] = std::minmax_element(size.begin(), size.end());
  if (*shortest < 1 || ct.values.size() != ct.grid.voxels()) {
    throw Error(fmt::format("the volume of {} x {} x {} voxels has {} values", size[0], size[1], size[2],
                            ct.values.size()));
  }
  if (*longest > kLongestSide || ct.grid.voxels() > kMostVoxels) {
    throw Error(fmt::format(
        "the volume of {} x {} x {} voxels is too large; crop or bin it to {} a side and 2^30 in all",
        size[0], size[1], size[2], kLongestSide));
  }
  if (!std::isnormal(determinant(placement(ct.grid)))) throw Error("the volume's voxels have no size");
}

struct Box {
  Index first{INT_MAX, INT_MAX, INT_MAX};
  Index end{};
};

/// Around all that is not air.
Box find_matter(Stream& stream, const Volume& ct) {
  struct Row {
    int first;
    int end;
    bool varies;
  };
  const int width = ct.grid.size[0];
  const int height = ct.grid.size[1];
  std::vector<Row> rows(height * ct.grid.size[2]);
  cpu::for_each_row(stream, rows.size(), width, [&](int row) {
    const float* values = &ct.values[row * width];
    const float corner_hu = ct.values.front();
    int first = width;
    int end = 0;
    int unlike_corner = 0;
    for (int i = 0; i < width; ++i) {
      const int is_matter = values[i] > kMatterAboveHu ? 1 : 0;
      first = smaller(first, width - is_matter * (width - i));
      end = larger(end, is_matter * (i + 1));
      unlike_corner += std::abs(values[i] - corner_hu) >= 1 ? 1 : 0;
    }
    rows[row] = {first, end, unlike_corner > 0};
  });

  Box box;
  for (int row = 0; row < std::ssize(rows); ++row) {
    if (rows[row].end == 0) continue;
    const Box part{{rows[row].first, row % height, row / height},
                   {rows[row].end, row % height + 1, row / height + 1}};
    for (int axis = 0; axis < 3; ++axis) {
      box.first[axis] = std::min(box.first[axis], part.first[axis]);
      box.end[axis] = std::max(box.end[axis], part.end[axis]);
    }
  }
  if (box.end[0] == 0 || std::none_of(rows.begin(), rows.end(), [](const Row& row) { return row.varies; }))
    throw Error("the volume is blank: it is all air, or the same everywhere; give a CT in HU");
  return box;
}

/// Adds the empty border to `inner`. fill(voxels, j, k) writes one of its rows, from `cost` values a voxel.
template <class Fill>
DensityVolume make_volume(Stream& stream, const VoxelGrid& inner, int cost, const Fill& fill) {
  const int width = inner.size[0] + 2;
  const int height = inner.size[1] + 2;
  const int depth = inner.size[2] + 2;
  const VoxelGrid grid{{width, height, depth}, move_point(placement(inner), {-1, -1, -1}), inner.steps};
  DensityVolume volume{grid, std::make_unique_for_overwrite<Voxel[]>(grid.voxels())};
  cpu::for_each_row(stream, height * depth, cost * width, [&](int row) TACTUS_INLINE_LAMBDA {
    const int j = row % height;
    const int k = row / height;
    Voxel* voxels = volume.row(j, k);
    std::fill_n(voxels, width, 0);
    if (j > 0 && j < height - 1 && k > 0 && k < depth - 1) fill(voxels + 1, j - 1, k - 1);
  });
  return volume;
}

DensityVolume crop(Stream& stream, const Volume& ct, const Box& box) {
  VoxelGrid inner = ct.grid;
  for (int axis = 0; axis < 3; ++axis) {
    inner.size[axis] = box.end[axis] - box.first[axis];
    inner.origin = inner.origin + inner.steps[axis] * box.first[axis];
  }
  return make_volume(stream, inner, 1,
                     [&, width = inner.size[0]](Voxel* voxels, int j, int k) TACTUS_INLINE_LAMBDA {
                       const int row = (box.first[2] + k) * ct.grid.size[1] + box.first[1] + j;
                       const float* values_hu = &ct.values[row * ct.grid.size[0] + box.first[0]];
                       for (int i = 0; i < width; ++i) {
                         const float density = (1 - values_hu[i] / kAirHu) * DensityVolume::kWater;
                         voxels[i] = static_cast<Voxel>(std::rint(clamped<float>(density, 0, UINT16_MAX)));
                       }
                     });
}

/// Averages pairs of voxels along the finer axes, so that thick slices wait for the others to catch up. An
/// odd voxel pairs with the border.
DensityVolume coarsen(Stream& stream, const DensityVolume& fine) {
  VoxelGrid inner = fine.grid;
  Index second{};  // from a pair's first voxel to its second; 0 along an axis that stays
  for (int axis = 0; axis < 3; ++axis) {
    second[axis] = length(fine.grid.steps[axis]) < 1.5 * shortest_edge_mm(fine.grid) ? 1 : 0;
    inner.size[axis] = divide_up(fine.grid.size[axis] - 2, 1 + second[axis]);
    inner.origin = inner.origin + fine.grid.steps[axis] * (1 + 0.5 * second[axis]);
    inner.steps[axis] = fine.grid.steps[axis] * (1 + second[axis]);
  }
  return make_volume(
      stream, inner, 8, [&, width = inner.size[0]](Voxel* voxels, int j, int k) TACTUS_INLINE_LAMBDA {
        const auto row = [&](int dj, int dk) {
          return fine.row(1 + (j << second[1]) + dj * second[1], 1 + (k << second[2]) + dk * second[2]) + 1;
        };
        const std::array rows{row(0, 0), row(1, 0), row(0, 1), row(1, 1)};
        const auto sum = [&](int i) { return rows[0][i] + rows[1][i] + rows[2][i] + rows[3][i]; };
        if (second[0] == 1) {
          for (int i = 0; i < width; ++i) voxels[i] = (sum(2 * i) + sum(2 * i + 1) + 4) / 8;
        } else {
          for (int i = 0; i < width; ++i) voxels[i] = (sum(i) + 2) / 4;
        }
      });
}

/// A whole body has air around it, and is mostly flesh. A sample of its rows tells.
bool looks_cut_out(const DensityVolume& volume) {
  constexpr int kRowsPerSide = 32;
  constexpr float kLeastMatter = 0.5F * DensityVolume::kWater;
  constexpr float kLeastBone = 1.15F * DensityVolume::kWater;
  const auto [width, height, depth] = volume.grid.size;
  double all = 0;
  double matter = 0;
  double bone = 0;
  for (int k = 1; k < depth - 1; k += divide_up(depth, kRowsPerSide)) {
    for (int j = 1; j < height - 1; j += divide_up(height, kRowsPerSide)) {
      const std::span row(volume.row(j, k) + 1, width - 2);
      all += row.size();
      matter += std::ranges::count_if(row, [](Voxel voxel) { return voxel > kLeastMatter; });
      bone += std::ranges::count_if(row, [](Voxel voxel) { return voxel > kLeastBone; });
    }
  }
  return bone > 0.5 * matter || matter > 0.9 * all;
}

/// A little of the flesh stays, so that a volume without bone is not blank.
DensityVolume less_water(Stream& stream, const DensityVolume& volume) {
  constexpr int kWater = DensityVolume::kWater;
  VoxelGrid inner = volume.grid;
  inner.origin = move_point(placement(inner), {1, 1, 1});
  for (int& side : inner.size) side -= 2;
  return make_volume(stream, inner, 1,
                     [&, width = inner.size[0]](Voxel* voxels, int j, int k) TACTUS_INLINE_LAMBDA {
                       const Voxel* dense = volume.row(j + 1, k + 1) + 1;
                       for (int i = 0; i < width; ++i) voxels[i] = larger(dense[i] - kWater, dense[i] / 16);
                     });
}

std::vector<DensityVolume> pyramid_of(Stream& stream, DensityVolume finest) {
  constexpr std::size_t kFewVoxels = 20 * 20 * 20;
  std::vector<DensityVolume> scales;
  scales.push_back(std::move(finest));
  while (scales.back().grid.voxels() > kFewVoxels) scales.push_back(coarsen(stream, scales.back()));
  return scales;
}

const DensityVolume& pick_scale(const std::vector<DensityVolume>& scales, double edge_mm) {
  const auto too_coarse = std::find_if(scales.begin() + 1, scales.end(), [&](const DensityVolume& scale) {
    return shortest_edge_mm(scale.grid) > edge_mm;
  });
  return *std::prev(too_coarse);
}

}  // namespace

double shortest_edge_mm(const VoxelGrid& grid) {
  return std::min({length(grid.steps[0]), length(grid.steps[1]), length(grid.steps[2])});
}

PreparedCt::PreparedCt(Stream& stream, const Volume& ct_hu) {
  check_sizes(ct_hu);
  scales_ = pyramid_of(stream, crop(stream, ct_hu, find_matter(stream, ct_hu)));
  if (looks_cut_out(finest())) contrast_scales_ = pyramid_of(stream, less_water(stream, finest()));
}

const DensityVolume& PreparedCt::at_scale(double edge_mm) const { return pick_scale(scales_, edge_mm); }

std::vector<VoxelGrid> PreparedCt::grids() const {
  std::vector<VoxelGrid> grids;
  for (const auto* scales : {&scales_, &contrast_scales_})
    std::ranges::transform(*scales, std::back_inserter(grids), &DensityVolume::grid);
  return grids;
}

const DensityVolume& PreparedCt::contrast_at_scale(double edge_mm) const {
  return pick_scale(is_cut_out() ? contrast_scales_ : scales_, edge_mm);
}

}  // namespace tactus::registration
