#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace tactus::io {

/// Returns the lowest `bytes` of `value`, lowest first.
inline std::string little_endian(std::uint64_t value, std::size_t bytes) {
  std::string encoded(bytes, '\0');
  for (char& byte : encoded) {
    byte = static_cast<char>(value & 0xFF);
    value >>= 8;
  }
  return encoded;
}

}  // namespace tactus::io
