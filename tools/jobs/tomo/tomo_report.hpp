// What is told of a reconstructed volume, by `tactus tomo` and by the service alike.
#pragma once

#include <string>

#include "recon/tomo/problem.hpp"

namespace tactus::tools {

/// The grid, the units, the axis, the warnings and the spots. See docs/tomography.md.
std::string tomo_json(const tomo::Options& options, const tomo::Result& result);
/// All of a result but its voxels.
tomo::Result parse_tomo_json(const std::string& json);

/// Axial, coronal and sagittal side by side, as radiologists view them.
std::string slices_png(const tomo::MiddleSlices& slices);

}  // namespace tactus::tools
