// TIFF and BigTIFF, with ImageJ's and OME's descriptions.
#pragma once

#include "io/formats/file_format.hpp"

namespace tactus::io {

HasSignature is_tiff;
OpenDetectorReader open_tiff;
CreateImageSink create_tiff_sink;
/// Like create_tiff_sink(), but tests can choose the size above which the file is a BigTIFF.
std::unique_ptr<ImageSink> create_tiff_sink_with_limit(const std::filesystem::path& path,
                                                       const ScanDescription& scan, const ImageShape& shape,
                                                       std::uint64_t most_classic_bytes);

}  // namespace tactus::io
