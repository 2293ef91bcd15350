#pragma once

#include "io/system/input_file.hpp"

namespace tactus::io::dicom {

/// Also recognizes the old files that begin with their first attribute.
bool has_signature(const InputFile& file);

}  // namespace tactus::io::dicom
