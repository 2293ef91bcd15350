// What passes between a Receiver and its Sender.
//
// The receiver sends a ReadOrder, and then offers two blocks of shared memory in turn, each by its name. The
// sender fills one with items while the receiver uses the other, and answers each offer with a FilledBlock.
#pragma once

#include <array>
#include <climits>
#include <cstddef>
#include <cstdint>

#include "io/formats/hdf5/process/sender.hpp"

namespace tactus::io::hdf5 {

struct ReadOrder {
  using Text = std::array<char, PATH_MAX>;

  Producer* produce;
  int niceness;
  Text folder;  ///< the working one
  Text path;
  Text canonical_path;
  Text argument;
};

struct FilledBlock {
  std::uint64_t used_bytes;
  std::uint64_t next_item_bytes;  ///< of the one that did not fit
  std::uint64_t is_last;          ///< then the reader waits for another order
};

/// It is followed by the item's bytes, and by padding up to its own alignment.
struct alignas(16) ItemHeader {
  std::uint64_t size_bytes;
  std::uint64_t is_error;  ///< then the bytes are an Error's message

  static std::size_t room_for(std::size_t bytes) {
    return (bytes + 2 * sizeof(ItemHeader) - 1) / sizeof(ItemHeader) * sizeof(ItemHeader);
  }
};

}  // namespace tactus::io::hdf5
