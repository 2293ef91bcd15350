#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tactus::io {

/// A file name with a counter in printf's style: %d, or %04d for at least four digits.
struct NumberedName {
  std::string before;
  std::size_t digits = 0;
  std::string after;

  std::string with(std::size_t number) const;
  /// Whether some number gives this name.
  bool gives(const std::string& name) const;
};

/// Returns nothing if the file name of `path` has no counter. Throws a UsageError if it has several.
std::optional<NumberedName> find_counter(const std::filesystem::path& path);

/// Lists in order what lies in `folder` under a name that `name` gives. An empty `folder` is the working one.
std::vector<std::filesystem::path> numbered_entries(const std::filesystem::path& folder,
                                                    const NumberedName& name);

}  // namespace tactus::io
