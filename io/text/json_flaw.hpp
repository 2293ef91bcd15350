#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tactus::io {

struct JsonLimits {
  std::size_t depth;
  int keys;  ///< of one object
};

/// Why nothing should be built from a text; empty if it is sound. Copying and printing recurse, and an
/// ordered object takes a time of the square of its members.
std::string json_flaw(std::string_view text, JsonLimits limits);

}  // namespace tactus::io
