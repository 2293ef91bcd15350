#pragma once

#include "kernels/extent.hpp"
#include "kernels/range.hpp"

namespace tactus {

/// A device's part of an array.
struct Segment {
  Range owned;  ///< what it computes
  Range held;   ///< adds copies of its neighbours' elements on either side
};

/// How an array is dealt out. Where there are more devices than items, the last ones get nothing.
class Split {
 public:
  /// Splits into runs that differ by at most an element.
  static Split natural(int count) { return {count, 1, 0, false}; }
  /// Splits into runs of whole blocks, such as images. The last block may be short.
  static Split blocks(int count, int block) { return {count, block, 0, false}; }
  /// Splits into whole rows, and gives each device `overlap` more on either side.
  static Split rows(Extent image, int overlap) { return {image.area(), image.width, overlap, false}; }
  /// Each device has all.
  static Split cloned(int count) { return {count, 1, 0, true}; }

  int count() const { return count_; }
  int block() const { return block_; }
  bool is_cloned() const { return is_cloned_; }
  bool operator==(const Split&) const = default;

  Segment segment(int rank, int devices) const {
    const int blocks = divide_up(count_, block_);
    const Range own = is_cloned_ ? Range{0, blocks} : share_of(blocks, rank, devices);
    return {elements_of(own), elements_of(own.widened(overlap_, blocks))};
  }

 private:
  Split(int count, int block, int overlap, bool is_cloned)
      : count_(count), block_(std::max(block, 1)), overlap_(overlap), is_cloned_(is_cloned) {}

  Range elements_of(Range blocks) const {
    return Range{blocks.begin * block_, blocks.end * block_}.within({0, count_});
  }

  int count_;
  int block_;
  int overlap_;
  bool is_cloned_;
};

}  // namespace tactus
