#include "recon/analysis/multigrid.hpp"

#include <algorithm>
#include <cmath>

namespace tactus::walker {
namespace {

constexpr int kArraysOfLevel = 8;
constexpr int kLineFloats = 32;

std::size_t in_lines(int floats) { return std::size_t{kLineFloats} * divide_up(floats, kLineFloats); }

std::size_t margin(const Box& box) { return in_lines(box.stride(0) + box.stride(1) + box.stride(2)); }

/// The spare lines keep arrays of 2ⁿ cells out of each other's sets in a CPU's cache.
std::size_t pitch(const Box& box) { return in_lines(box.cells()) + 2 * margin(box) + 3 * kLineFloats; }

/// Jacobi smooths only along strong edges, so long sides stay until the others have caught up.
std::vector<Merging> plan_mergings(VoxelGrid grid) {
  constexpr double kLongestMerged = 1.5;
  std::vector<Merging> mergings;
  while (grid.voxels() > 1) {
    const std::array<double, 3> sides = relative_sides(grid);
    Merging merging{box_of(grid), {}, {}};
    for (int axis = 0; axis < 3; ++axis) {
      if (sides[axis] > kLongestMerged) continue;
      merging.shift[axis] = 1;
      grid.size[axis] = divide_up(grid.size[axis], 2);
      grid.steps[axis] = grid.steps[axis] * 2.0;
    }
    merging.coarse = box_of(grid);
    mergings.push_back(merging);
  }
  return mergings;
}

}  // namespace

std::array<double, 3> relative_sides(const VoxelGrid& grid) {
  std::array<double, 3> sides{};
  for (int axis = 0; axis < 3; ++axis)
    sides[axis] = grid.size[axis] > 1 ? length(grid.steps[axis]) : INFINITY;
  const double shortest = std::ranges::min(sides);
  for (double& side : sides) side /= shortest;
  return sides;
}

CellArrays::CellArrays(Stream& stream, const Box& box, int count)
    : box_(box), memory_(stream, count * pitch(box)) {
  memory_.clear();
}

std::size_t CellArrays::device_bytes(const Box& box, int count) { return count * pitch(box) * sizeof(float); }

float* CellArrays::operator[](int index) const { return memory_.data() + index * pitch(box_) + margin(box_); }

Multigrid::Multigrid(Stream& stream, const VoxelGrid& grid) : mergings_(plan_mergings(grid)) {
  add_level(stream, box_of(grid));
  for (const Merging& merging : mergings_) add_level(stream, merging.coarse);
}

std::size_t Multigrid::device_bytes(const VoxelGrid& grid) {
  std::size_t bytes = CellArrays::device_bytes(box_of(grid), kArraysOfLevel);
  for (const Merging& merging : plan_mergings(grid))
    bytes += CellArrays::device_bytes(merging.coarse, kArraysOfLevel);
  return bytes;
}

void Multigrid::add_level(Stream& stream, const Box& box) {
  const CellArrays& arrays = memory_.emplace_back(stream, box, kArraysOfLevel);
  const Lattice lattice{box,
                        {box.stride(0), box.stride(1), box.stride(2)},
                        {arrays[0], arrays[1], arrays[2]},
                        arrays[3],
                        arrays[4]};
  levels_.push_back({lattice, arrays[5], arrays[6], arrays[7]});
}

void Multigrid::add_setup(PassChain& chain) const {
  for (std::size_t fine = 0; fine < mergings_.size(); ++fine)
    chain.add(mergings_[fine].coarse.rows(),
              MergeEdges{mergings_[fine], levels_[fine].lattice, levels_[fine + 1].lattice});
  for (const Level& level : levels_) chain.add(level.lattice.box.cells(), SetRelaxation{level.lattice});
}

void Multigrid::add_cycle(PassChain& chain) const {
  const int coarsest = static_cast<int>(mergings_.size());
  for (int fine = 0; fine < coarsest; ++fine) {
    const Merging& merging = mergings_[fine];
    chain.add(merging.fine.cells(), TakeDefect{levels_[fine]});
    if (merging.shift[0] == 1) {
      chain.add(merging.coarse.rows(), Restrict<1>{merging, levels_[fine].answer, levels_[fine + 1]});
    } else {
      chain.add(merging.coarse.rows(), Restrict<0>{merging, levels_[fine].answer, levels_[fine + 1]});
    }
  }
  for (int fine = coarsest - 1; fine >= 0; --fine) {
    const Merging& merging = mergings_[fine];
    chain.add(merging.coarse.cells(), Relax{levels_[fine + 1]});
    chain.add(merging.fine.rows(), Prolong{merging, levels_[fine + 1].answer, levels_[fine].guess});
  }
}

}  // namespace tactus::walker
