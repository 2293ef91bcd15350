// Movies as NumPy arrays. See docs/formats/files.md.
#pragma once

#include "io/formats/file_format.hpp"

namespace tactus::io {

CreateImageSink create_npy_sink;
/// Returns the bytes of a file that holds one array of that shape.
std::string format_npy(std::span<const float> values, const std::vector<std::size_t>& shape);

}  // namespace tactus::io
