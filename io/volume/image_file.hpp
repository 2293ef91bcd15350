// Images of two or three dimensions and any modality, and their labels. See docs/segmentation.md.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/volume/volume_options.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::io {

struct ImageFile {
  Volume volume;
  bool is_placed = false;    ///< whether the file says where it lies
  bool has_spacing = false;  ///< Otherwise its steps are no lengths in mm.
  bool has_axes = false;     ///< Otherwise its steps do not tell left from right.
};

/// Reads what `read_volume` does, in any unit, and single pictures. Values that are not finite stay as they
/// are. What was skipped or assumed is added to `notes`.
ImageFile read_image(const std::filesystem::path& path, std::vector<std::string>& notes,
                     const VolumeOptions& options = {});

/// Reads like read_image(). The file may leave its spacing and axes open, and must not have been compressed
/// with loss.
ImageFile read_seeds(const std::filesystem::path& path, std::vector<std::string>& notes);

/// Throws UsageError unless the name tells a format that can hold values on the image's grid without making
/// up a spacing or a side, and Error if it cannot be written.
void check_output_on_grid(const std::filesystem::path& path, const ImageFile& image);
/// Checks the same for labels, of which one slice may also be a .png.
void check_label_output(const std::filesystem::path& path, const ImageFile& image, int highest_label);
/// Writes integers, in a format of `write_volume` or as a .png. The file appears whole or not at all.
void write_labels(const std::filesystem::path& path, const Volume& labels, const ImageFile& image);
/// Writes the probabilities of one label, in a format of `write_volume`.
void write_probabilities(const std::filesystem::path& path, const Volume& probabilities,
                         const ImageFile& image);

/// Whether write_probabilities() has made it.
bool holds_probabilities(const std::filesystem::path& path);

}  // namespace tactus::io
