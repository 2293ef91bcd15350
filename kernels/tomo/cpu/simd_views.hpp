// What the CPU's ViewStack calls in the code that is compiled once for each instruction set.
#pragma once

#include "kernels/tomo/view_stack.hpp"

namespace tactus::cpu {

/// Views as [layer][column][row], so that a vector of voxels along k reads neighbours in memory. Each has a
/// frame of one pixel, which is empty or repeats the edge.
struct ColumnStack {
  static constexpr int kRowGroup = 32;  ///< two of the widest vectors
  static constexpr int kMostVectorsRead = 12;

  StackShape shape;
  float* values;

  TACTUS_PORTABLE int pitch() const { return divide_up(shape.size.height + 2, kRowGroup) * kRowGroup; }
  /// A layer has a spare column, which is read with a weight of 0.
  TACTUS_PORTABLE std::size_t layer_size() const { return std::size_t{1} * pitch() * (shape.size.width + 3); }
  TACTUS_PORTABLE float* layer(int index) const { return values + index * layer_size(); }
  TACTUS_PORTABLE std::size_t size() const {
    return layer_size() * shape.layers + kMostVectorsRead * kRowGroup;
  }
};

inline constexpr Vec3<int> kBrick{16, 8, 128};

struct SimdViews {
  int rows_per_group;
  /// The rows from `first`, counted with the frame. `scratch` has rows_per_group + 1 times the filter's
  /// length.
  void (*filter_group)(const ColumnStack&, const ViewRows&, const LineFilter&, int view, int layer, int first,
                       float* scratch);
  void (*add_to_brick)(const ColumnStack&, const Backprojection&, Vec3<int> corner);
};

template <InstructionSet Set>
SimdViews simd_views();

}  // namespace tactus::cpu
