#include "recon/tomo/corrections/metal.hpp"

#include "kernels/cpu/host_rows.hpp"
#include "recon/tomo/corrections/metal_prior.hpp"
#include "recon/tomo/ray_cones.hpp"

namespace tactus::tomo {
namespace {

using Voxel = DensityVolume::Voxel;
using Box = std::array<Range, 3>;

/// Enamel and undiluted contrast agent reach about five times soft tissue, and titanium nine times.
constexpr double kMetalOverBody = 7;
/// Behind metal there is little but scatter, of which some is always left. Unlike teeth, such metal grows
/// notably denser when the scatter is subtracted.
constexpr double kDimmedMetalOverBody = 5;
constexpr double kNotablyMore = 1.5;
/// So that bone is no metal in an object that is mostly lung or foam.
constexpr double kLeastMetalPerMm = 0.1;
constexpr auto kMetal = static_cast<Voxel>(DensityVolume::kWater);

VoxelGrid part_of(VoxelGrid grid, const Box& box) {
  for (int axis = 0; axis < 3; ++axis) {
    grid.size[axis] = box[axis].size();
    grid.origin = grid.origin + grid.steps[axis] * (1.0 * box[axis].begin);
  }
  return grid;
}

struct DenseVoxels {
  Box box;  ///< is empty without any
  float densest;
};

DenseVoxels voxels_above(Stream& stream, const Volume& volume, float threshold) {
  const int width = volume.grid.size[0];
  const int height = volume.grid.size[1];
  std::vector<Range> columns(height * volume.grid.size[2], Range{0, 0});
  std::vector<float> densest(columns.size());
  cpu::for_each_row(stream, static_cast<int>(columns.size()), width, [&](int row) {
    for (int i = 0; i < width; ++i) {
      const float value = volume.values[row * width + i];
      densest[row] = larger(densest[row], value);
      if (value > threshold) columns[row] = {columns[row].empty() ? i : columns[row].begin, i + 1};
    }
  });
  DenseVoxels found{{}, std::ranges::max(densest)};
  for (int row = 0; row < std::ssize(columns); ++row) {
    if (columns[row].empty()) continue;
    const Box own{columns[row], {row % height, row % height + 1}, {row / height, row / height + 1}};
    for (int axis = 0; axis < 3; ++axis) {
      Range& range = found.box[axis];
      range = range.empty()
                  ? own[axis]
                  : Range{std::min(range.begin, own[axis].begin), std::max(range.end, own[axis].end)};
    }
  }
  return found;
}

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

/// A voxel is metal above the threshold, or above half of it next to such a voxel. Streaks from very dense
/// metal also pass the threshold, so a voxel has to reach a share of the densest one near it too.
DensityVolume metal_mask(Stream& stream, const Volume& volume, const Box& box, float threshold) {
  constexpr float kShareOfNeighbours = 0.12F;
  const std::array<int, 3> size = volume.grid.size;
  const auto densest_within = [&](int reach, int i, int j, int k) {
    float densest = 0;
    for (int z = std::max(k - reach, 0); z <= std::min(k + reach, size[2] - 1); ++z) {
      for (int y = std::max(j - reach, 0); y <= std::min(j + reach, size[1] - 1); ++y) {
        for (int x = std::max(i - reach, 0); x <= std::min(i + reach, size[0] - 1); ++x)
          densest = larger(densest, volume.values[(z * size[1] + y) * size[0] + x]);
      }
    }
    return densest;
  };
  DensityVolume mask = framed_volume(stream, part_of(volume.grid, box), [&](int x, int y, int z) -> Voxel {
    const int i = x + box[0].begin;
    const int j = y + box[1].begin;
    const int k = z + box[2].begin;
    const float value = volume.values[(k * size[1] + j) * size[0] + i];
    const bool is_metal = value > threshold / 2 && densest_within(1, i, j, k) > threshold &&
                          value > kShareOfNeighbours * densest_within(2, i, j, k);
    return is_metal ? kMetal : 0;
  });
  const Extent plane{mask.grid.size[0], mask.grid.size[1]};
  cpu::for_each_row(stream, mask.grid.size[2], plane.area(),
                    [&](int k) { fill_holes(mask.row(0, k), plane); });
  return mask;
}

}  // namespace

FoundMetal find_metal(Stream& stream, const BinnedScan& scan, const MetalSearch& search) {
  Volume volume = scan.reconstruct(stream, scan.whole_grid(), {{.scatter = search.scatter}});
  const VoxelGrid grid = volume.grid;
  const float densest = voxels_above(stream, volume, INFINITY).densest;
  const bool was_dimmed = search.scatter.is_some() && densest > kNotablyMore * search.before.densest_per_mm;
  const double threshold = search.threshold_per_mm.value_or(std::max(
      (was_dimmed ? kDimmedMetalOverBody : kMetalOverBody) * scan.body_level(volume), kLeastMetalPerMm));
  DenseVoxels dense = voxels_above(stream, volume, static_cast<float>(threshold));
  MetalReport report{.threshold_per_mm = threshold, .densest_per_mm = dense.densest};
  if (dense.box[0].empty()) return {report, nullptr};

  for (int axis = 0; axis < 3; ++axis) dense.box[axis] = dense.box[axis].widened(1, grid.size[axis]);
  const auto model = std::make_shared<MetalModel>(
      scan.centre(), scan.voxel_mm(), metal_mask(stream, volume, dense.box, static_cast<float>(threshold)),
      DensityVolume(), 0, threshold / 2);
  const Voxel* marks = model->mask.voxels.get();
  report.volume_mm3 =
      std::count(marks, marks + model->mask.grid.voxels(), kMetal) * std::pow(scan.voxel_mm(), 3);
  if (report.volume_mm3 < kNotablyMore * search.before.volume_mm3) return {report, nullptr};

  const Range dense_slices = dense.box[2];
  const int rise =
      std::max(scan.rise_of_rays(grid, dense_slices.begin), scan.rise_of_rays(grid, dense_slices.end));
  const Range slices = dense_slices.widened(rise, grid.size[2]);
  const VoxelGrid crossed = part_of(grid, {{{0, grid.size[0]}, {0, grid.size[1]}, slices}});
  const int area = grid.size[0] * grid.size[1];
  volume =
      search.scatter.is_some()
          ? scan.reconstruct(stream, crossed, {})
          : Volume{crossed,
                   {volume.values.begin() + slices.begin * area, volume.values.begin() + slices.end * area}};
  report.is_reduced = find_prior(stream, scan, model, std::move(volume));
  return {report, report.is_reduced ? model : nullptr};
}

std::optional<VoxelGrid> metal_part(const VoxelGrid& grid, const MetalModel& metal) {
  const Transform to_grid = compose(inverse(placement(grid)), placement(metal.mask.grid));
  std::array<double, 3> least{HUGE_VAL, HUGE_VAL, HUGE_VAL};
  std::array<double, 3> most{-HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  for (int corner = 0; corner < 8; ++corner) {
    const auto end = [&](int axis) { return (corner >> axis & 1) * (metal.mask.grid.size[axis] - 1.0); };
    const Millimetres place = move_point(to_grid, {end(0), end(1), end(2)});
    for (int axis = 0; const double index : {place.x, place.y, place.z}) {
      least[axis] = std::min(least[axis], index);
      most[axis] = std::max(most[axis], index);
      ++axis;
    }
  }
  Box box{};
  for (int axis = 0; axis < 3; ++axis) {
    const double size = grid.size[axis];
    box[axis] = {static_cast<int>(std::clamp(std::ceil(least[axis]), 0.0, size)),
                 static_cast<int>(std::clamp(std::ceil(most[axis]), 0.0, size))};
    if (box[axis].empty()) return std::nullopt;
  }
  return part_of(grid, box);
}

void restore_metal(Stream& stream, const MetalModel& metal, const Options& options, const Volume& part,
                   Volume& volume) {
  const DensityVolume& mask = metal.mask;
  const Transform to_mask = compose(inverse(placement(mask.grid)), placement(part.grid));
  const Millimetres first = move_point(inverse(placement(volume.grid)), part.grid.origin);
  const double edge =
      options.water_per_mm ? 1000 * (metal.edge_per_mm / *options.water_per_mm - 1) : metal.edge_per_mm;
  const auto metal_corners = [&](const Millimetres& place) {
    const auto lies_within = [&](double index, int axis) {
      return index >= 0 && index < mask.grid.size[axis] - 1;
    };
    if (!lies_within(place.x, 0) || !lies_within(place.y, 1) || !lies_within(place.z, 2)) return 0;
    int count = 0;
    for (int corner = 0; corner < 8; ++corner) {
      const Voxel* row =
          mask.row(static_cast<int>(place.y) + corner / 2 % 2, static_cast<int>(place.z) + corner / 4);
      count += row[static_cast<int>(place.x) + corner % 2] != 0 ? 1 : 0;
    }
    return count;
  };
  const int width = part.grid.size[0];
  const int height = part.grid.size[1];
  cpu::for_each_row(stream, height * part.grid.size[2], 8 * width, [&](int row) {
    const int j = row % height;
    const int k = row / height;
    const std::size_t whole_row = (std::lround(first.z) + k) * volume.grid.size[1] + std::lround(first.y) + j;
    float* voxels = &volume.values[whole_row * volume.grid.size[0] + std::lround(first.x)];
    for (int i = 0; i < width; ++i) {
      // The mask is coarse, so at its edge the fine voxel's own value decides.
      const int corners = metal_corners(move_point(to_mask, {1.0 * i, 1.0 * j, 1.0 * k}));
      const float value = part.values[row * width + i];
      if (corners == 8 || (corners > 0 && value > edge)) voxels[i] = value;
    }
  });
}

}  // namespace tactus::tomo
