// What a PassChain shares with its GPU side.
#pragma once

#include <algorithm>

#include "kernels/extent.hpp"
#include "kernels/stream.hpp"

namespace tactus {

/// A pass's cells, row by row, cut into work items.
struct PassShape {
  Extent extent;
  int cells_per_item;

  TACTUS_PORTABLE int items() const { return divide_up(extent.area(), cells_per_item); }
  TACTUS_PORTABLE int begin(int item) const { return item * cells_per_item; }
  TACTUS_PORTABLE int end(int item) const { return std::min(extent.area(), begin(item + 1)); }
};

namespace cuda {

/// Launches one pass, which draws its items from `*drawn`; see cuda/pass_chain.cuh.
template <class Kernel>
void launch_pass(Stream& stream, PassShape shape, const Kernel& kernel, int* drawn, Permit permit);
template <class Kernel>
void launch_parts(Stream& stream, PassShape shape, const Kernel& kernel, double* parts, int* drawn,
                  Permit permit);
template <class Kernel>
void launch_total(Stream& stream, int count, const Kernel& kernel, const double* parts, int* drawn,
                  Permit permit);

}  // namespace cuda

}  // namespace tactus
