#pragma once

#include <cstdlib>
#include <filesystem>

namespace tactus {

/// Returns the folder for what is slow to make and may be lost, or an empty path if the user has none.
inline std::filesystem::path cache_folder() {
  namespace fs = std::filesystem;
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0')
    return fs::path(cache) / "tactus";
  const char* home = std::getenv("HOME");
  return home != nullptr ? fs::path(home) / ".cache" / "tactus" : fs::path();
}

}  // namespace tactus
