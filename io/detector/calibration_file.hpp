// A detector's calibration as an HDF5 file. See docs/formats/xray.md.
#pragma once

#include <filesystem>

#include "kernels/xray/calibration.hpp"

namespace tactus::io {

void write_calibration(const std::filesystem::path& path, const Calibration& calibration);

/// All values are finite, and `flat` is positive wherever a pixel is no defect.
Calibration read_calibration(const std::filesystem::path& path);

struct DefectMap {
  Extent matrix{};
  std::vector<std::uint8_t> defects;  ///< [y][x], 1 at a defect
};

/// Reads a vendor's map. That is a PNG or TIFF picture in which the defects differ from the commonest value,
/// or a text that lists them for a detector of `matrix`. A picture keeps its own size.
DefectMap read_defect_map(const std::filesystem::path& path, Extent matrix);

}  // namespace tactus::io
