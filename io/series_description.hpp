#pragma once

#include <string>

#include "io/scan.hpp"

namespace tactus::io {

/// Returns the input's name for its series and what made the images, as in "cine_sax (Tactus nlinv)". It is
/// one line of at most DICOM's 64 bytes, in the study's character set.
std::string series_description(const ScanDescription& scan);

/// Returns the same text in UTF-8.
std::string series_description_utf8(const ScanDescription& scan);

/// Returns the scan as the file of a further output describes it.
ScanDescription for_output(ScanDescription scan, const std::string& output);

}  // namespace tactus::io
