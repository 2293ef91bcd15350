// The way from files and frames to a calibration, for the detector stage and for `tactus calibrate`.
#pragma once

#include <filesystem>
#include <optional>

#include "io/scan.hpp"
#include "recon/xray/calibrator.hpp"

namespace tactus::protocols {

/// What holds before a scan's own darks and flats. Throws if a file is of another size than the scan.
Calibration starting_calibration(const io::ScanDescription& scan,
                                 const std::optional<std::filesystem::path>& calibration_file,
                                 const std::optional<std::filesystem::path>& defect_map_file);

/// False for an image, which it leaves out. It passes over a mask.
bool add_to_calibration(const io::DetectorFrame& frame, xray::Calibrator& calibrator);

}  // namespace tactus::protocols
