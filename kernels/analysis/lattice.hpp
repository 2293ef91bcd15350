// A weighted graph on a box of cells, each joined to its six neighbours.
#pragma once

#include "kernels/extent.hpp"

namespace tactus::walker {

struct Box {
  int side[3];

  TACTUS_PORTABLE int cells() const { return side[0] * side[1] * side[2]; }
  /// Returns the extent for a kernel of (x, row).
  TACTUS_PORTABLE Extent rows() const { return {side[0], side[1] * side[2]}; }
  /// Returns the offset of the next cell along an axis, or 0 if there never is one.
  TACTUS_PORTABLE int stride(int axis) const {
    if (side[axis] == 1) return 0;
    return axis == 0 ? 1 : axis == 1 ? side[0] : side[0] * side[1];
  }
};

struct Cell {
  int at[3];
  int index;
};

TACTUS_PORTABLE Cell cell_at(const Box& box, int x, int row) {
  return {{x, row % box.side[1], row / box.side[1]}, row * box.side[0] + x};
}

/// Edges that leave the box weigh 0, and every array has a margin of zeros of all strides together at both
/// ends, so no stencil needs a branch. Seeds are no unknowns: their edges are part of their neighbours'
/// `ground`.
struct Lattice {
  Box box;
  int stride[3];
  float* weight[3];  ///< has the weight of the edge to the next cell along each axis
  float* ground;
  float* relaxation;  ///< damped Jacobi's factor; 0 for a cell without edges

  /// The Laplacian. As a sum of flows it keeps the weak edges, which a diagonal in floats would round away.
  TACTUS_PORTABLE float apply(const float* values, int cell) const {
    const float own = values[cell];
    float flow = ground[cell] * own;
    TACTUS_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const int before = cell - stride[axis];
      flow += weight[axis][cell] * (own - values[cell + stride[axis]]) +
              weight[axis][before] * (own - values[before]);
    }
    return flow;
  }
};

}  // namespace tactus::walker
