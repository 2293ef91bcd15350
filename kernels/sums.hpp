#pragma once

#include "kernels/portable.hpp"

namespace tactus {

inline constexpr int kMostSums = 16;

/// What a reduction adds up: a few sums that share one pass over memory.
template <int Count>
struct Sums {
  static_assert(Count <= kMostSums);
  static constexpr int kCount = Count;
  float value[Count];

  TACTUS_PORTABLE void operator+=(const Sums& other) {
    for (int i = 0; i < Count; ++i) value[i] += other.value[i];
  }
};

}  // namespace tactus
