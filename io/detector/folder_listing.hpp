#pragma once

#include <filesystem>
#include <vector>

#include "io/detector/detector_reader.hpp"

namespace tactus::io {

struct FrameFile {
  std::filesystem::path path;
  Exposure exposure;
  OpenDetectorReader* open;
};

/// The files of a folder that make up its scan: darks, flats, then images, each in natural order, but
/// DICOM images by series and instance number. An Error if there are none.
std::vector<FrameFile> list_frame_files(const std::filesystem::path& folder, Notes& notes);

}  // namespace tactus::io
