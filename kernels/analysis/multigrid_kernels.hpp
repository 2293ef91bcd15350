// A V-cycle on lattices that merge up to 2 × 2 × 2 cells, with one step of damped Jacobi before and after.
#pragma once

#include <cstddef>

#include "kernels/analysis/lattice.hpp"
#include "kernels/math/pixel_math.hpp"

namespace tactus::walker {

/// Which cells of a lattice make one of the next.
struct Merging {
  Box fine;
  Box coarse;
  int shift[3];  ///< 1 along the axes that are halved, else 0

  /// Calls visit(index, offsets) for the fine cells of a coarse one.
  template <class Visit>
  TACTUS_PORTABLE void for_each_part(const Cell& merged, const Visit& visit) const {
    int first = 0;
    int parts[3];
    TACTUS_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const int start = merged.at[axis] << shift[axis];
      first += start * fine.stride(axis);
      parts[axis] = smaller(1 << shift[axis], fine.side[axis] - start);
    }
    TACTUS_UNROLL
    for (int corner = 0; corner < 8; ++corner) {
      const int offsets[3] = {corner & 1, corner >> 1 & 1, corner >> 2};
      if (offsets[0] < parts[0] && offsets[1] < parts[1] && offsets[2] < parts[2])
        visit(first + offsets[0] + offsets[1] * fine.stride(1) + offsets[2] * fine.stride(2), offsets);
    }
  }
};

/// Makes the coarse lattice's edges from the fine one's. It runs over the coarse cells.
struct MergeEdges {
  /// A coarse edge gets this share of the merged weights. Smooth errors ask for ½, as the edge is twice as
  /// long, and errors that jump at a contour for 1; this value took the fewest iterations.
  static constexpr float kLongEdgeShare = 0.75F;
  Merging merging;
  Lattice fine;
  Lattice coarse;

  TACTUS_PORTABLE void operator()(int x, int row) const {
    const Cell cell = cell_at(merging.coarse, x, row);
    float weights[3] = {};
    float ground = 0;
    merging.for_each_part(cell, [&](int part, const int* offsets) TACTUS_INLINE_LAMBDA {
      ground += fine.ground[part];
      TACTUS_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        if (offsets[axis] == merging.shift[axis]) weights[axis] += fine.weight[axis][part];
      }
    });
    coarse.ground[cell.index] = ground;
    TACTUS_UNROLL
    for (int axis = 0; axis < 3; ++axis)
      coarse.weight[axis][cell.index] = weights[axis] * (merging.shift[axis] == 1 ? kLongEdgeShare : 1.0F);
  }
};

struct SetRelaxation {
  static constexpr float kDamping = 0.85F;  ///< below 1, or the cycle would not be positive definite
  Lattice lattice;

  TACTUS_PORTABLE void operator()(int cell) const {
    float diagonal = lattice.ground[cell];
    TACTUS_UNROLL
    for (int axis = 0; axis < 3; ++axis)
      diagonal += lattice.weight[axis][cell] + lattice.weight[axis][cell - lattice.stride[axis]];
    lattice.relaxation[cell] = diagonal > 0 ? kDamping / diagonal : 0;
  }
};

/// A level's system in a cycle. Whoever writes `source` also writes `guess`: the first step of Jacobi, from
/// 0.
struct Level {
  Lattice lattice;
  float* source;
  float* guess;
  float* answer;  ///< holds on the way down what `guess` leaves of `source`

  TACTUS_PORTABLE void pose(int cell, float value) const {
    source[cell] = value;
    guess[cell] = lattice.relaxation[cell] * value;
  }
  TACTUS_PORTABLE float defect(int cell) const { return source[cell] - lattice.apply(guess, cell); }
  TACTUS_PORTABLE float relaxed(int cell) const {
    return guess[cell] + lattice.relaxation[cell] * defect(cell);
  }
};

struct TakeDefect {
  Level level;

  TACTUS_PORTABLE void operator()(int cell) const { level.answer[cell] = level.defect(cell); }
};

/// Sums the defects into the coarse cells. A constant shift and no branches let a CPU vectorize it.
template <int ShiftX>
struct Restrict {
  Merging merging;
  const float* defects;
  Level coarse;

  TACTUS_PORTABLE void operator()(int x, int row) const {
    const Box& fine = merging.fine;
    const int y = row % merging.coarse.side[1] << merging.shift[1];
    const int z = row / merging.coarse.side[1] << merging.shift[2];
    const float* const first =
        defects + (z * fine.side[1] + y) * fine.side[0] + std::ptrdiff_t{x} * (1 + ShiftX);
    // 1 where the second part along an axis exists.
    const auto next_x = static_cast<float>(smaller(fine.side[0] - 1 - (x << ShiftX), 1));
    const auto next_y = static_cast<float>(smaller(fine.side[1] - 1 - y, merging.shift[1]));
    const auto next_z = static_cast<float>(smaller(fine.side[2] - 1 - z, merging.shift[2]));
    const float* const behind = first + fine.stride(2);
    const float front = pair(first, next_x) + next_y * pair(first + fine.stride(1), next_x);
    const float back = pair(behind, next_x) + next_y * pair(behind + fine.stride(1), next_x);
    coarse.pose(row * merging.coarse.side[0] + x, front + next_z * back);
  }

  TACTUS_PORTABLE static float pair(const float* parts, float next_x) {
    return ShiftX == 0 ? parts[0] : parts[0] + next_x * parts[1];
  }
};

/// Brings the coarse corrections back to the fine lattice. It runs over the fine cells.
struct Prolong {
  Merging merging;
  const float* corrections;
  float* guess;

  TACTUS_PORTABLE void operator()(int x, int row) const {
    const Cell cell = cell_at(merging.fine, x, row);
    int merged = 0;
    TACTUS_UNROLL
    for (int axis = 0; axis < 3; ++axis)
      merged += (cell.at[axis] >> merging.shift[axis]) * merging.coarse.stride(axis);
    guess[cell.index] += corrections[merged];
  }
};

struct Relax {
  Level level;

  TACTUS_PORTABLE void operator()(int cell) const { level.answer[cell] = level.relaxed(cell); }
};

}  // namespace tactus::walker
