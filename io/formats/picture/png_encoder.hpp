#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "io/formats/picture/marks.hpp"
#include "kernels/extent.hpp"

namespace tactus::io {

/// Encodes a grey PNG of 8 or 16 bits, whichever fills `size`. `path` is for messages.
std::string encode_png(const std::filesystem::path& path, Extent size, std::span<const std::byte> greys,
                       const Marks& marks = {});

/// Encodes a colour PNG from three bytes a pixel.
std::string encode_rgb_png(const std::filesystem::path& path, Extent size, std::span<const std::uint8_t> rgb);

}  // namespace tactus::io
