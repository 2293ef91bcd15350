#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "io/limits.hpp"

namespace tactus::service {

/// Bytes in memory or on disk that are too many to copy whole. They stay for as long as this does.
struct LongBytes {
  std::uint64_t size_bytes = 0;
  /// Fills all of `bytes`. Any thread may call it.
  std::function<void(std::uint64_t offset_bytes, std::span<std::byte> bytes)> read = {};

  /// Stops and returns false as soon as `take` returns false.
  bool each_piece(const std::function<bool(std::string_view)>& take) const {
    std::string piece;
    for (std::uint64_t done = 0; done < size_bytes; done += piece.size()) {
      piece.resize(std::min<std::uint64_t>(size_bytes - done, io::kMebibyte));
      read(done, std::as_writable_bytes(std::span(piece)));
      if (!take(piece)) return false;
    }
    return true;
  }
};

}  // namespace tactus::service
