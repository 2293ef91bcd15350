#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

namespace tactus::io {

/// Bytes that several readers share, and none copies.
using SharedBytes = std::shared_ptr<const std::string_view>;

inline SharedBytes share(std::shared_ptr<const void> owner, std::string_view bytes) {
  const auto both =
      std::make_shared<std::pair<std::shared_ptr<const void>, std::string_view>>(std::move(owner), bytes);
  return {both, &both->second};
}

inline SharedBytes share(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return share(owner, *owner);
}

/// One or more MRD messages.
struct Packet {
  static Packet of(std::string bytes) {
    const auto owner = std::make_shared<const std::string>(std::move(bytes));
    return {owner, *owner, std::chrono::steady_clock::now()};
  }

  /// Returns what the packet takes from a queue's memory. Even an empty one is not free.
  std::size_t footprint_bytes() const { return bytes.size() + 256; }

  std::shared_ptr<const void> owner;
  std::string_view bytes;
  std::chrono::steady_clock::time_point arrival;
};

}  // namespace tactus::io
