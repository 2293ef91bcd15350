#pragma once

#include <memory>

#include "io/detector/detector_reader.hpp"

namespace tactus::io {

/// Puts copies of the frames that a DICOM file names as a mask, as Exposure::kMask, before the first image
/// that it holds for. In a folder, each file's numbers count its own frames.
std::unique_ptr<DetectorReader> with_named_masks(std::unique_ptr<DetectorReader> reader);

}  // namespace tactus::io
