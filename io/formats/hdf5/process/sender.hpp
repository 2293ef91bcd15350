// The side of a reader's process. See receiver.hpp.
#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "io/formats/hdf5/hdf5.hpp"
#include "io/formats/hdf5/process/shared_block.hpp"

namespace tactus::io::hdf5 {

/// Puts out items, which the ItemReceiver takes in the same order. It waits while the receiver is behind.
class ItemSender {
 public:
  explicit ItemSender(int socket) : socket_(socket) {}

  template <class Value>
  void put(const Value& value) {
    static_assert(std::is_trivially_copyable_v<Value>);
    put_bytes(std::as_bytes(std::span(&value, 1)));
  }
  void put_bytes(std::span<const std::byte> bytes);
  void put_text(std::string_view text) { put_bytes(std::as_bytes(std::span(text))); }
  void put_lines(const std::vector<std::string>& lines);
  /// Puts an item that `fill` writes in place. There is no item if `fill` throws.
  template <class Fill>
  void put_filled(std::size_t size_bytes, Fill fill) {
    fill(reserve(size_bytes));
    commit(size_bytes, false);
  }
  /// The receiver throws the message as an Error.
  void put_error(std::string_view message);

  /// Hands over what has been put, which otherwise waits until a block is full.
  void flush() { hand_over(0); }
  /// Flushes, and says that the work is done.
  void finish();

 private:
  void* reserve(std::size_t size_bytes);
  void commit(std::size_t size_bytes, bool is_error);
  void hand_over(std::size_t next_item_bytes, bool is_last = false);
  void await_offer();

  int socket_;
  std::array<SharedBlock, 2> blocks_;  // the latest first
  bool has_offer_ = false;
  std::size_t used_bytes_ = 0;
};

/// A user's file, open in a reader's process.
struct Input {
  std::filesystem::path path;  ///< the name that messages give
  Handle file;
  std::string argument;
};

/// Runs in a reader's process, where only constants are initialized. An Hdf5Error means that the file is
/// damaged.
using Producer = void(const Input& input, ItemSender& out);

/// This is the main function of a reader's process.
void serve_receivers(int socket);

}  // namespace tactus::io::hdf5
