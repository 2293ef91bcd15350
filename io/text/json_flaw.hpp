#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tactus::io {

struct JsonLimits {
  std::size_t depth;
  int keys;  ///< the most keys of one object
};

/// Returns why nothing should be built from a text, or an empty text if it is sound. Copying and printing
/// recurse, and an ordered object takes a time of the square of its members.
std::string json_flaw(std::string_view text, JsonLimits limits);

}  // namespace tactus::io
