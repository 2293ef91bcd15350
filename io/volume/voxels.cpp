#include "io/volume/voxels.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "io/fail.hpp"
#include "io/limits.hpp"

namespace tactus::io {

std::array<int, 3> checked_size(const std::filesystem::path& file, std::span<const double> sides) {
  const std::string shape = fmt::format("{}", fmt::join(sides, " x "));
  if (std::any_of(sides.begin(), sides.end(),
                  [](double side) { return side < 1 || side != std::floor(side); })) {
    fail_as_damaged(file, "its size is " + shape);
  }
  std::vector<double> padded(sides.begin(), sides.end());
  padded.resize(std::max<std::size_t>(sides.size(), 3), 1);
  sides = padded;
  if (std::any_of(sides.begin() + 3, sides.end(), [](double side) { return side > 1; })) {
    fail_in(file, "has {} dimensions, {}; export one volume with one value a voxel", sides.size(), shape);
  }
  if (std::max({sides[0], sides[1], sides[2]}) > kMaxVolumeSide ||
      sides[0] * sides[1] * sides[2] > kMaxVoxels) {
    fail_in(file, "has {} voxels, but the limit is {} a side and {} in all; crop or bin it", shape,
            kMaxVolumeSide, kMaxVoxels);
  }
  return {static_cast<int>(sides[0]), static_cast<int>(sides[1]), static_cast<int>(sides[2])};
}

void require_depth(const std::filesystem::path& file, const std::array<int, 3>& size) {
  if (std::ranges::min(size) == 1)
    fail_in(file, "is a flat image of {}, not a volume; pass a CT of several slices", fmt::join(size, " x "));
}

void complete_flat_grid(VoxelGrid& grid) {
  if (grid.size[2] > 1 || length(grid.steps[2]) > 0) return;
  const Millimetres normal = cross(grid.steps[0], grid.steps[1]);
  if (length(normal) > 0) grid.steps[2] = normal * (1 / length(normal));
}

void check_placement(const std::filesystem::path& file, const VoxelGrid& grid) {
  constexpr double kShortestStepMm = 1e-6;
  constexpr double kFlattest = 1e-3;  // a voxel's volume over that of a box with its edges
  // Each test is false for NaN.
  const auto is_step = [](double mm) { return mm >= kShortestStepMm && mm <= kMaxDistanceMm; };
  const auto& [i, j, k] = grid.steps;
  const std::array spacing_mm{length(i), length(j), length(k)};
  if (!std::all_of(spacing_mm.begin(), spacing_mm.end(), is_step)) {
    fail_in(file, "has voxels of {:g} mm; correct its spacing and orientation", fmt::join(spacing_mm, " x "));
  }
  if (std::abs(dot(cross(i, j), k)) < kFlattest * spacing_mm[0] * spacing_mm[1] * spacing_mm[2]) {
    fail_in(file, "has three axes that lie in one plane; correct its orientation");
  }
  if (!(length(grid.origin) <= kMaxDistanceMm)) {
    fail_in(file, "lies {:g} mm from the origin; correct its position", length(grid.origin));
  }
}

void append_slice(const Raster& slice, const Rescale& rescale, std::vector<float>& values) {
  const std::array<float, 2> padding = rescale.padding.value_or(std::array{INFINITY, -INFINITY});
  const auto value_of = [&](float stored) -> float {
    return stored >= padding[0] && stored <= padding[1] ? kAirHu : rescale.slope * stored + rescale.intercept;
  };
  Counts samples;
  Notes of_colour;
  slice.to_greys(samples, of_colour);
  values.resize(values.size() + slice.matrix.area());
  std::visit(
      [&](const auto& stored) {
        std::transform(stored.begin(), stored.end(), values.end() - stored.size(), value_of);
      },
      samples);
}

std::vector<float> read_voxels(ByteStream& stream, const VoxelGrid& grid, const VoxelStorage& storage,
                               Notes& notes) {
  if (storage.size_bytes(grid) > stream.most_bytes_left()) {
    fail_as_damaged(stream.path(), fmt::format("it is too short for {} voxels of {} bits",
                                               fmt::join(grid.size, " x "), storage.type.bits));
  }
  Raster slice;
  slice.matrix = {grid.size[0], grid.size[1]};
  slice.bits = storage.type.bits;
  slice.kind = storage.type.kind;
  slice.bytes.resize(slice.size_bytes());
  std::vector<float> values;
  values.reserve(grid.voxels());
  for (int k = 0; k < grid.size[2]; ++k) {
    stream.read(slice.bytes);
    if (storage.big_endian) swap_byte_order(slice.bytes, slice.bits / 8);
    append_slice(slice, storage.rescale, values);
  }
  const std::uint64_t spare_bytes = stream.skip_to_end();
  if (spare_bytes >= slice.size_bytes()) {
    fail_in(stream.path(), "has {} bytes more than its header describes; correct the size or the type there",
            spare_bytes);
  }
  if (spare_bytes >= slice.row_bytes())
    notes.say(fmt::format("{} bytes follow the last voxel, and are ignored", spare_bytes));
  return values;
}

}  // namespace tactus::io
