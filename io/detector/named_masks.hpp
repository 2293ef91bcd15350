#pragma once

#include <memory>

#include "io/detector/detector_reader.hpp"

namespace tactus::io {

/// Puts copies of the frames that a DICOM run names as a mask, as Exposure::kMask, before the first image
/// that it holds for. If the run lacks them and they `are_needed`, that is an Error.
std::unique_ptr<DetectorReader> open_with_masks(const std::filesystem::path& path, OpenDetectorReader* open,
                                                bool are_needed, Notes& notes);

}  // namespace tactus::io
