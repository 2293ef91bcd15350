// Files in memory, for child processes. None can change its size, which would crash those that map it.
#pragma once

#include <cstddef>
#include <string_view>

#include "io/system/descriptor.hpp"

namespace tactus::protocols {

io::Descriptor memory_file_of(std::string_view content);

/// The memory starts as zeros.
class SharedMemory {
 public:
  explicit SharedMemory(std::size_t bytes);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  std::byte* data() const { return data_; }
  std::size_t bytes() const { return bytes_; }
  /// The memory stays mapped without its file.
  io::Descriptor take_file() { return std::move(file_); }

 private:
  io::Descriptor file_;
  std::size_t bytes_;
  std::byte* data_;
};

}  // namespace tactus::protocols
