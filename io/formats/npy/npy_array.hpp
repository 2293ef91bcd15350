// Reads the small NumPy arrays that settings name.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace tactus::io {

struct NpyArray {
  static constexpr std::size_t kMostValues = 1 << 24;

  std::vector<std::size_t> shape;
  std::vector<float> real;       ///< has the last axis contiguous, whatever the file's order
  std::vector<float> imaginary;  ///< is empty unless the array is complex

  /// Returns a text such as "64 x 64".
  std::string shape_text() const;
};

/// Takes integers, floats and complex numbers of any byte order. Throws an Error that names the file.
NpyArray read_npy(const std::filesystem::path& path);

}  // namespace tactus::io
