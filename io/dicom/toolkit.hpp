#pragma once

namespace tactus::io::dicom {

/// Call it before any other use of DCMTK. It silences DCMTK's log, and sets what the whole process shares.
void prepare_toolkit();

}  // namespace tactus::io::dicom
