// The formats that volumes are written in. Their labels hold at most 64 plain ASCII letters a text.
#pragma once

#include <cmath>
#include <filesystem>

#include "io/volume/volume_file.hpp"

namespace tactus::io {

using WriteVolume = void(const std::filesystem::path& path, const Volume& volume, const VolumeLabel& label);
WriteVolume write_labelled_metaimage, write_nifti, write_gzipped_nifti, write_dicom_series, write_hdf5_volume;

/// The voxels follow it: floats, or unsigned integers of that many bits.
std::string metaimage_header(const VoxelGrid& grid, const VolumeLabel& label, int integer_bits = 0);

/// Throws an Error unless `folder` can be made, or replaced without losing anything but an earlier series.
void check_dicom_series_output(const std::filesystem::path& folder);

/// To the precision of the formats that know no shear.
inline bool are_perpendicular(const Millimetres& a, const Millimetres& b) {
  return std::abs(dot(a, b)) <= 1e-5 * length(a) * length(b);
}

}  // namespace tactus::io
