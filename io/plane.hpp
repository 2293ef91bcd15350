#pragma once

#include <cstdint>

namespace tactus::io {

struct SliceGeometry;

/// One of the planes that a slice is steered to. A plane keeps its id while it drifts.
struct PlaneId {
  /// A slice has at most so many planes at one time.
  static constexpr int kMostPlanes = 8;

  int index = 0;  ///< The index is below kMostPlanes. A new plane takes over that of one that is forgotten.
  std::uint64_t serial = 0;  ///< It differs from that of the earlier planes with this index.
};

/// How far two planes are apart.
struct PlaneDistance {
  float mm = 0;       ///< the distance of their centres or of the table, whichever is larger
  float degrees = 0;  ///< the angle between their rows or their columns, whichever is larger

  /// Returns the distance in multiples of `unit`, by the measure that has more of them.
  float over(const PlaneDistance& unit) const;
};

PlaneDistance distance_between(const SliceGeometry& a, const SliceGeometry& b);

}  // namespace tactus::io
