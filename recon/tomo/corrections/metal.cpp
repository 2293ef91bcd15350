#include "recon/tomo/corrections/metal.hpp"

#include "kernels/cpu/host_rows.hpp"
#include "recon/tomo/corrections/metal_mask.hpp"
#include "recon/tomo/corrections/metal_prior.hpp"

namespace tactus::tomo {
namespace {

/// Enamel and undiluted contrast agent reach about five times soft tissue, and titanium nine times.
constexpr double kMetalOverBody = 7;
/// Behind metal there is little but scatter, of which some is always left. Unlike teeth, such metal grows
/// notably denser when the scatter is subtracted.
constexpr double kDimmedMetalOverBody = 5;
constexpr double kNotablyMore = 1.5;
/// So that bone is no metal in an object that is mostly lung or foam.
constexpr double kLeastMetalPerMm = 0.1;

float densest_of(Stream& stream, const Volume& volume) {
  const int width = volume.grid.size[0];
  std::vector<float> densest(volume.values.size() / width);
  cpu::for_each_row(stream, static_cast<int>(densest.size()), width, [&](int row) {
    densest[row] = std::ranges::max(std::span(volume.values).subspan(row * width, width));
  });
  return std::ranges::max(densest);
}

}  // namespace

FoundMetal find_metal(Stream& stream, const BinnedScan& scan, const MetalSearch& search) {
  Volume volume = scan.reconstruct(stream, scan.whole_grid(), {{.scatter = search.scatter}});
  const VoxelGrid grid = volume.grid;
  const float densest = densest_of(stream, volume);
  const MetalReport& before = search.before;
  const bool was_dimmed = before.densest_per_mm < kNotablyMore * before.threshold_per_mm &&
                          densest > kNotablyMore * before.densest_per_mm;
  const double threshold = search.threshold_per_mm.value_or(std::max(
      (was_dimmed ? kDimmedMetalOverBody : kMetalOverBody) * scan.body_level(volume), kLeastMetalPerMm));
  MetalReport report{.threshold_per_mm = threshold, .densest_per_mm = densest};
  std::optional<MetalMask> mask = metal_mask(stream, volume, static_cast<float>(threshold));
  if (!mask) return {report, nullptr};
  report.volume_mm3 = mask->voxels * std::pow(scan.voxel_mm(), 3);
  if (report.volume_mm3 < kNotablyMore * before.volume_mm3) return {report, nullptr};

  // The scatter may stay in the volume that the metal is copied from.
  const double edge_per_mm = threshold / 2 * (was_dimmed ? before.densest_per_mm / densest : 1);
  const auto model = std::make_shared<MetalModel>(scan.centre(), scan.voxel_mm(), std::move(mask->volume),
                                                  DensityVolume(), 0, edge_per_mm);

  const Range dense_slices = mask->box[2];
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
  VoxelBox box{};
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
      const DensityVolume::Voxel* row =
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
