#pragma once

namespace tactus::io::dicom {

/// Call it before any use of DCMTK, whose options and dictionary belong to the whole process.
void prepare_toolkit();

}  // namespace tactus::io::dicom
