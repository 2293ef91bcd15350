// What passes between an ItemReceiver and its ItemSender.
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
  Text folder;  ///< the working folder
  Text path;
  Text canonical_path;
  Text argument;
};

struct FilledBlock {
  std::uint64_t used_bytes;
  std::uint64_t next_item_bytes;  ///< the size of the item that did not fit
  std::uint64_t is_last;          ///< After the last block, the reader waits for another order.
};

/// The item's bytes follow this header, and then padding up to the header's alignment.
struct alignas(16) ItemHeader {
  std::uint64_t size_bytes;
  std::uint64_t is_error;  ///< If it is, the bytes are an Error's message.

  static std::size_t room_for(std::size_t bytes) {
    return (bytes + 2 * sizeof(ItemHeader) - 1) / sizeof(ItemHeader) * sizeof(ItemHeader);
  }
};

}  // namespace tactus::io::hdf5
