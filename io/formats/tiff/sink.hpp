#pragma once

#include <cstdint>

#include "io/formats/writers.hpp"

namespace tactus::io {

/// As create_tiff_sink(), with the size from which the file is a BigTIFF.
std::unique_ptr<ImageSink> create_tiff_sink_with_limit(const std::filesystem::path& path,
                                                       const ScanDescription& scan, const ImageShape& shape,
                                                       std::uint64_t most_classic_bytes);

}  // namespace tactus::io
