#pragma once

#include <filesystem>
#include <string>

namespace tactus::tools {

/// Returns ".nii.gz" for "head.nii.gz".
inline std::string format_of(const std::filesystem::path& volume) {
  return volume.extension() == ".gz" ? ".nii.gz" : volume.extension();
}

/// Returns "head_slices.png" for "head.nii.gz" and "_slices.png".
inline std::filesystem::path beside(const std::filesystem::path& volume, const std::string& ending) {
  const std::filesystem::path stem = volume.extension() == ".gz" ? volume.stem().stem() : volume.stem();
  return volume.parent_path() / (stem.string() + ending);
}

}  // namespace tactus::tools
