#include <algorithm>

#include "io/fail.hpp"
#include "io/formats/file_format.hpp"
#include "io/system/pending_file.hpp"
#include "io/volume/image_file.hpp"
#include "io/volume/stored_voxels.hpp"

namespace tactus::io {
namespace {

VolumeLabel label_like(const ImageFile& image, std::string_view units) {
  return {.units = std::string(units), .has_axes = image.has_axes, .has_spacing = image.has_spacing};
}

}  // namespace

void check_output_on_grid(const std::filesystem::path& path, const ImageFile& image) {
  check_volume_output(path);
  const bool is_placed = image.has_axes && image.has_spacing;
  if (!is_placed && format_by_extension(path, &FileFormat::needs_placement) != nullptr) {
    fail_in<UsageError>(path, "has to state {}, which the image does not; give {}, or write a .nii file",
                        image.has_axes ? "a spacing" : "left and right",
                        image.has_axes ? "--volume-spacing" : "--volume-axes");
  }
}

void check_label_output(const std::filesystem::path& path, const ImageFile& image, int highest_label) {
  const int slices = image.volume.grid.size[2];
  const bool holds_one_slice = format_by_extension(path, &FileFormat::write_label_slice) != nullptr;
  holds_one_slice ? check_writable(path) : check_output_on_grid(path, image);
  if (holds_one_slice && slices > 1)
    fail_in<UsageError>(path, "can hold one slice, but the image has {}; write an .mha or .nii file", slices);
  const auto is_too_narrow = [&](const FileFormat& format) { return highest_label > format.highest_label; };
  if (const FileFormat* format = format_by_extension(path, is_too_narrow)) {
    fail_in<UsageError>(path, "can hold labels up to {}, but one is {}; write an .mha or .nii file",
                        format->highest_label, highest_label);
  }
}

void write_labels(const std::filesystem::path& path, const Volume& labels, const ImageFile& image) {
  check_label_output(path, image, static_cast<int>(std::ranges::max(labels.values)));
  const FileFormat* const picture = format_by_extension(path, &FileFormat::write_label_slice);
  WriteVolume* const write = picture != nullptr ? picture->write_label_slice : write_volume;
  write(path, labels, label_like(image, kLabelUnits));
}

void write_probabilities(const std::filesystem::path& path, const Volume& probabilities,
                         const ImageFile& image) {
  write_volume(path, probabilities, label_like(image, kProbabilityUnits));
}

bool holds_probabilities(const std::filesystem::path& path) {
  try {
    Notes unheard;
    return read_stored_volume(path, {}, unheard).units == kProbabilityUnits;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace tactus::io
