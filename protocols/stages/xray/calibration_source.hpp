// Makes a calibration from files and frames, for the detector stage and for `tactus calibrate`.
#pragma once

#include <filesystem>
#include <optional>

#include "io/scan.hpp"
#include "recon/xray/calibrator.hpp"

namespace tactus::protocols {

/// Returns the calibration before a scan's own darks and flats. Throws if a file's size is not the scan's.
Calibration starting_calibration(const io::ScanDescription& scan,
                                 const std::optional<std::filesystem::path>& calibration_file,
                                 const std::optional<std::filesystem::path>& defect_map_file);

/// Adds a dark or a flat, and skips a mask. Returns false for an image.
bool add_to_calibration(const io::DetectorFrame& frame, xray::Calibrator& calibrator);

}  // namespace tactus::protocols
