#pragma once

#include "io/detector/calibration_file.hpp"
#include "io/system/input_file.hpp"

namespace tactus::io {

/// Reads a table of pixels, columns and rows. A line that may be a defect is never passed over.
DefectMap read_defect_list(const InputFile& file, Extent matrix);

}  // namespace tactus::io
