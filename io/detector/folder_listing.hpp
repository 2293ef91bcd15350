#pragma once

#include <filesystem>
#include <vector>

#include "io/detector/detector_reader.hpp"
#include "io/text/text.hpp"

namespace tactus::io {

struct FrameFile {
  std::filesystem::path path;
  Exposure exposure;
  OpenDetectorReader* open;
};

inline bool is_named_before(const FrameFile& a, const FrameFile& b) {
  return naturally_before(a.path.native(), b.path.native());
}

/// Lists the files that make up a folder's scan: darks, flats, then images. Each kind is ordered by name, but
/// DICOM images by series and instance number. Throws an Error if there are none, or several runs.
std::vector<FrameFile> list_frame_files(const std::filesystem::path& folder, Notes& notes);

/// Lists in order the pictures in a folder that make up one volume, if any. Throws an Error if some are
/// missing.
std::vector<FrameFile> list_slice_files(const std::filesystem::path& folder, Notes& notes);

}  // namespace tactus::io
