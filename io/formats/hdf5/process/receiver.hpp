// The HDF5 library trusts a file's structures, and crashes or loops where they are damaged. So it reads
// users' files only in a process of their own, which runs a Producer ahead of the program.
#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "io/formats/hdf5/process/idle_reader.hpp"
#include "io/formats/hdf5/process/sender.hpp"
#include "io/formats/hdf5/process/shared_block.hpp"
#include "io/mrd/message.hpp"
#include "io/system/descriptor.hpp"

namespace tactus::io::hdf5 {

/// The cause in an Error begins with these words if a reader has crashed or got stuck.
inline constexpr std::string_view kLibraryFault = "the HDF5 library";

/// Takes the items that a producer puts out, in their order. Whatever goes wrong in the reader's process is
/// an Error that names the file. Destruction ends unfinished work. Any thread may use it, but only one at a
/// time.
class ItemReceiver {
 public:
  ItemReceiver(std::filesystem::path path, Producer* produce, std::string_view argument = {});

  const std::filesystem::path& path() const { return path_; }

  template <class Value>
  Value take() {
    static_assert(std::is_trivially_copyable_v<Value>);
    return take_array<Value>(1).front();
  }
  /// The result lasts until the next item is taken, as do those of the three functions below.
  template <class Value>
  std::span<const Value> take_array() {
    const std::span<const std::byte> bytes = take_bytes();
    return {reinterpret_cast<const Value*>(bytes.data()), bytes.size() / sizeof(Value)};
  }
  template <class Value>
  std::span<const Value> take_array(std::size_t count) {
    const std::span<const Value> values = take_array<Value>();
    require(values.size() == count);
    return values;
  }
  std::string_view take_text();
  /// Returns nothing for an empty item.
  std::optional<mrd::Message> take_message();
  std::vector<std::string> take_lines();

  /// Checks what a sound producer makes sure of. Damage can make the library overwrite the producer's memory.
  void require(bool holds) const;

 private:
  std::span<const std::byte> take_bytes();
  void offer(SharedBlock& block);
  void await_block();

  std::filesystem::path path_;
  ReaderUse use_;
  std::array<SharedBlock, 2> blocks_;
  /// Blocks start large enough to make the packets rare, and small enough for the CPU's cache.
  std::size_t block_bytes_ = std::size_t{512} << 10;
  std::size_t blocks_taken_ = 0;
  std::span<const std::byte> rest_;
  std::string error_;  // Nothing more comes after an error.
  Descriptor socket_;  // It is closed once the reader has finished.
};

}  // namespace tactus::io::hdf5
