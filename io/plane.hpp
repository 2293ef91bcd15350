#pragma once

#include <cstdint>

namespace tactus::io {

struct SliceGeometry;

/// One of the planes that a slice is steered to. A plane keeps its id while it drifts.
struct PlaneId {
  /// Of a slice at one time.
  static constexpr int kMostPlanes = 8;

  int index = 0;             ///< below kMostPlanes; a new plane takes over that of one that is forgotten
  std::uint64_t serial = 0;  ///< differs from that of the earlier planes of its index
};

/// How far two planes are apart.
struct PlaneDistance {
  float mm = 0;       ///< of their centres or of the table, whichever is more
  float degrees = 0;  ///< of their rows or of their columns, whichever is more

  /// In multiples of `unit`, by the measure that has more of them.
  float over(const PlaneDistance& unit) const;
};

PlaneDistance distance_between(const SliceGeometry& a, const SliceGeometry& b);

}  // namespace tactus::io
