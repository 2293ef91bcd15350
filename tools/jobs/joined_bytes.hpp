#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>

#include "tools/service/long_bytes.hpp"

namespace tactus::service {

/// A file of `header` and then `body`, which is not copied: `owner` keeps it alive.
inline LongBytes joined_bytes(const std::string& header, std::span<const std::byte> body,
                              const std::shared_ptr<const void>& owner) {
  const auto read = [owner, header, body](std::uint64_t offset_bytes, std::span<std::byte> bytes) {
    for (const std::span<const std::byte> part : {std::as_bytes(std::span(header)), body}) {
      const std::size_t skipped = std::min<std::uint64_t>(offset_bytes, part.size());
      const std::size_t count = std::min(bytes.size(), part.size() - skipped);
      std::copy_n(part.data() + skipped, count, bytes.data());
      offset_bytes -= skipped;
      bytes = bytes.subspan(count);
    }
  };
  return {header.size() + body.size(), read};
}

}  // namespace tactus::service
