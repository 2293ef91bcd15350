#pragma once

#include <algorithm>

#include "kernels/portable.hpp"

namespace tactus {

/// The indices from `begin` up to, but without, `end`.
struct Range {
  int begin;
  int end;

  TACTUS_PORTABLE int size() const { return end - begin; }
  TACTUS_PORTABLE bool empty() const { return end == begin; }
  TACTUS_PORTABLE bool contains(int index) const { return index >= begin && index < end; }
  bool operator==(const Range&) const = default;

  Range within(Range limits) const {
    return {std::clamp(begin, limits.begin, limits.end), std::clamp(end, limits.begin, limits.end)};
  }
  /// Widens the range by `margin` at either end, as far as 0 and `count`. An empty range stays empty.
  Range widened(int margin, int count) const {
    return empty() ? *this : Range{begin - margin, end + margin}.within({0, count});
  }
};

/// Returns one of `shares` runs that differ by at most an item. The longer ones come first.
inline Range share_of(int count, int share, int shares) {
  const auto begin_of = [&](int index) { return count / shares * index + std::min(index, count % shares); };
  return {begin_of(share), begin_of(share + 1)};
}

}  // namespace tactus
