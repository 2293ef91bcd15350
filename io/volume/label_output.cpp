#include <algorithm>
#include <cstdint>

#include "io/fail.hpp"
#include "io/formats/picture/png_encoder.hpp"
#include "io/system/pending_file.hpp"
#include "io/volume/image_file.hpp"
#include "io/volume/readers.hpp"
#include "io/volume/stored_voxels.hpp"
#include "io/volume/volume_file.hpp"

namespace tactus::io {
namespace {

VolumeLabel label_like(const ImageFile& image, std::string_view units) {
  return {.units = std::string(units), .has_axes = image.has_axes, .has_spacing = image.has_spacing};
}

}  // namespace

void check_output_on_grid(const std::filesystem::path& path, const ImageFile& image) {
  check_volume_output(path);
  if (path.extension() == ".dcm" && !(image.has_axes && image.has_spacing)) {
    fail_in<UsageError>(path, "has to state {}, which the image does not; give {}, or write a .nii file",
                        image.has_axes ? "a spacing" : "left and right",
                        image.has_axes ? "--volume-spacing" : "--volume-axes");
  }
}

void check_label_output(const std::filesystem::path& path, const ImageFile& image, int highest_label) {
  const int slices = image.volume.grid.size[2];
  const bool is_png = path.extension() == ".png";
  is_png ? check_writable(path) : check_output_on_grid(path, image);
  if (is_png && slices > 1)
    fail_in<UsageError>(path, "can hold one slice, but the image has {}; write an .mha or .nii file", slices);
  const int most = is_png ? UINT16_MAX : path.extension() == ".dcm" ? INT16_MAX : INT32_MAX;
  if (highest_label > most) {
    fail_in<UsageError>(path, "can hold labels up to {}, but one is {}; write an .mha or .nii file", most,
                        highest_label);
  }
}

void write_labels(const std::filesystem::path& path, const Volume& labels, const ImageFile& image) {
  const auto [width, height, slices] = labels.grid.size;
  check_label_output(path, image, static_cast<int>(std::ranges::max(labels.values)));
  if (path.extension() != ".png") return write_volume(path, labels, label_like(image, kLabelUnits));
  write_whole(path, encode_png(path, {width, height}, StoredVoxels(labels.values, kLabelUnits).bytes()));
}

void write_probabilities(const std::filesystem::path& path, const Volume& probabilities,
                         const ImageFile& image) {
  write_volume(path, probabilities, label_like(image, kProbabilityUnits));
}

bool holds_probabilities(const std::filesystem::path& path) {
  try {
    Notes unheard;
    return read_by_content(path, Modalities::kAny, {}, unheard).units == kProbabilityUnits;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace tactus::io
