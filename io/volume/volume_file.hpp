// CT volumes from files. See docs/formats/volumes.md.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/study.hpp"
#include "io/volume/volume_options.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::io {

/// Reads a volume in the format that its content tells, and converts it to HU. A DICOM series is named by its
/// folder or by any of its slices. What was skipped is added to `notes`. Throws an Error if neither the file
/// nor `options` tell the spacing, left from right, or the unit.
Volume read_volume(const std::filesystem::path& path, std::vector<std::string>& notes,
                   const VolumeOptions& options = {});

/// Whether it is a NIfTI or MetaImage file that names no other file.
bool is_self_contained_volume(const std::filesystem::path& path);

struct VolumeLabel {
  std::string units;             ///< "HU" or "1/mm"
  std::string description = {};  ///< such as "FDK"
  Study study = {};
  // What is false here is left unstated by MetaImage and NIfTI.
  bool has_axes = true;     ///< whether the grid tells left from right
  bool has_spacing = true;  ///< whether its steps are in mm
};

/// Throws UsageError unless the name of `path` tells a format of volumes, and Error if it cannot be written.
void check_volume_output(const std::filesystem::path& path);
/// Chooses the format by the extension. NAME.dcm is a folder of slices. The output appears whole or not at
/// all.
void write_volume(const std::filesystem::path& path, const Volume& volume, const VolumeLabel& label);

/// Writes the values as floats, in one .mha file.
void write_metaimage(const std::filesystem::path& path, const Volume& volume);

/// Returns the header of an .mha file. The voxels follow it as floats, or as unsigned integers of that many
/// bits.
std::string metaimage_header(const VoxelGrid& grid, const VolumeLabel& label, int integer_bits = 0);

}  // namespace tactus::io
