#include <algorithm>
#include <cstdint>

#include "io/fail.hpp"
#include "io/image_file.hpp"
#include "io/pending_file.hpp"
#include "io/picture/png_encoder.hpp"
#include "io/volume/stored_voxels.hpp"
#include "io/volume_file.hpp"

namespace tactus::io {

void check_label_output(const std::filesystem::path& path, int slices, int highest_label) {
  const bool is_png = path.extension() == ".png";
  is_png ? check_writable(path) : check_volume_output(path);
  if (is_png && slices > 1)
    fail_in<UsageError>(path, "can hold one slice, but the image has {}; write an .mha or .nii file", slices);
  const int most = is_png ? UINT16_MAX : path.extension() == ".dcm" ? INT16_MAX : INT32_MAX;
  if (highest_label > most) {
    fail_in<UsageError>(path, "can hold labels up to {}, but one is {}; write an .mha or .nii file", most,
                        highest_label);
  }
}

void write_labels(const std::filesystem::path& path, const Volume& labels) {
  const auto [width, height, slices] = labels.grid.size;
  check_label_output(path, slices, static_cast<int>(std::ranges::max(labels.values)));
  if (path.extension() != ".png") return write_volume(path, labels, {kLabelUnits});
  write_whole(path, encode_png(path, {width, height}, StoredVoxels(labels.values, kLabelUnits).bytes()));
}

}  // namespace tactus::io
