#pragma once

#include <cstdlib>
#include <filesystem>

namespace tactus {

/// For what is slow to make, and may be lost. Empty if the user has none.
inline std::filesystem::path cache_folder() {
  namespace fs = std::filesystem;
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0')
    return fs::path(cache) / "tactus";
  const char* home = std::getenv("HOME");
  return home != nullptr ? fs::path(home) / ".cache" / "tactus" : fs::path();
}

}  // namespace tactus
