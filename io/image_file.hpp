// Images of two or three dimensions and any modality, and their labels. See docs/segmentation.md.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "kernels/volume.hpp"

namespace tactus::io {

/// Reads what `read_volume` does, and PNG, TIFF and DICOM pictures as one slice. Unlike there, values that
/// are not finite stay as they are. What was skipped or assumed is added to `notes`.
Volume read_image(const std::filesystem::path& path, std::vector<std::string>& notes);

/// Throws UsageError unless the name tells a format that can hold these labels, and Error if it cannot be
/// written.
void check_label_output(const std::filesystem::path& path, int slices, int highest_label);
/// As integers, in a format of `write_volume`, or one slice as a .png. Whole or not at all.
void write_labels(const std::filesystem::path& path, const Volume& labels);

}  // namespace tactus::io
