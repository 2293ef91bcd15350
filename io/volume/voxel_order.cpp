#include "io/volume/voxel_order.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

namespace tactus::io {
namespace {

using Strides = std::array<std::ptrdiff_t, 3>;

/// A walk through the values of one grid, along the axes of another.
struct Walk {
  std::ptrdiff_t first = 0;
  Strides strides{};
};

Strides strides_of(const VoxelGrid& grid) {
  return {1, grid.size[0], std::ptrdiff_t{grid.size[0]} * grid.size[1]};
}

std::optional<Walk> find_walk(const VoxelGrid& stored, const VoxelGrid& wanted) {
  const double tolerance_mm =
      0.25 * std::min({length(wanted.steps[0]), length(wanted.steps[1]), length(wanted.steps[2])});
  Walk walk{0, strides_of(wanted)};
  Millimetres origin = stored.origin;
  std::array<bool, 3> is_taken{};
  for (int axis = 0; axis < 3; ++axis) {
    const int last = wanted.size[axis] - 1;
    if (last == 0) continue;
    const auto runs_along = [&](int other, double sense) {
      return !is_taken[other] && stored.size[other] == wanted.size[axis] &&
             last * length(stored.steps[other] * sense - wanted.steps[axis]) < tolerance_mm;
    };
    int other = 0;
    while (other < 3 && !runs_along(other, 1) && !runs_along(other, -1)) ++other;
    if (other == 3) return std::nullopt;
    walk.strides[axis] = strides_of(stored)[other];
    if (runs_along(other, -1)) {
      origin = origin + stored.steps[other] * last;
      walk.first += last * walk.strides[axis];
      walk.strides[axis] *= -1;
    }
    is_taken[other] = true;
  }
  const bool coincide = stored.voxels() == wanted.voxels() && length(origin - wanted.origin) < tolerance_mm;
  return coincide ? std::optional(walk) : std::nullopt;
}

}  // namespace

bool reorder_voxels_like(const VoxelGrid& grid, Volume& volume) {
  const std::optional<Walk> walk = find_walk(volume.grid, grid);
  if (!walk || (walk->strides == strides_of(grid) && volume.grid.size == grid.size)) return false;
  const auto [per_column, per_row, per_slice] = walk->strides;
  std::vector<float> values;
  values.reserve(grid.voxels());
  for (int k = 0; k < grid.size[2]; ++k) {
    for (int j = 0; j < grid.size[1]; ++j) {
      for (int i = 0; i < grid.size[0]; ++i)
        values.push_back(volume.values[walk->first + i * per_column + j * per_row + k * per_slice]);
    }
  }
  volume = {grid, std::move(values)};
  return true;
}

}  // namespace tactus::io
