// Finds the slices of one CT among whatever else a DICOM export holds.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/notes.hpp"
#include "kernels/extent.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::io {

struct DicomSlice {
  std::filesystem::path file;
  int frame = 0;
  std::string instance_uid;
  Millimetres position{};  ///< the centre of the first pixel
};

/// Parallel slices of one series, size and pixel spacing.
struct DicomSeries {
  std::string uid;    ///< The patient follows the UID, as anonymizers may give two series one UID.
  std::string title;  ///< what messages call the series
  Extent matrix{};
  Millimetres to_next_column{};
  Millimetres to_next_row{};
  std::vector<DicomSlice> slices;  ///< They are ordered by file, and then by frame.
};

enum class Modalities { kCt, kAny };

/// Whether a DICOM file is a DICOMDIR, or holds slices of any modality that have a place in the patient.
bool leads_to_dicom_series(const std::filesystem::path& file);

/// Finds the one series in and below a folder, or the one to which a file belongs. Throws an Error otherwise.
DicomSeries find_dicom_series(const std::filesystem::path& path, Modalities modalities, Notes& notes);

}  // namespace tactus::io
