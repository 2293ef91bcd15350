// The DICOM files that make up one run of frames.
#pragma once

#include <span>

#include "io/detector/folder_listing.hpp"

namespace tactus::io::dicom {

/// Archives name DICOM files by UID, or in the order in which they arrived. Series keep the order of their
/// first files.
void sort_by_instance(std::span<FrameFile> images, Notes& notes);

}  // namespace tactus::io::dicom
