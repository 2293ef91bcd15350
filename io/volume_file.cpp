#include "io/volume_file.hpp"

#include <algorithm>
#include <cmath>

#include "io/dicom/signature.hpp"
#include "io/fail.hpp"
#include "io/hdf5/input.hpp"
#include "io/volume/readers.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::io {
namespace {

void replace_non_finite(const std::filesystem::path& path, std::vector<float>& values, Notes& notes) {
  std::size_t replaced = 0;
  for (float& value : values) {
    if (std::isfinite(value)) continue;
    value = kAirHu;
    ++replaced;
  }
  if (replaced == values.size()) fail_as_damaged(path, "none of its voxels is finite");
  if (replaced > 0) notes.say(fmt::format("voxels that are not finite, and are taken as air: {}", replaced));
}

}  // namespace

std::optional<Volume> read_by_content(const std::filesystem::path& path, Modalities modalities,
                                      Notes& notes) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return read_dicom_volume(path, modalities, notes);
  const InputFile file(path);
  if (is_metaimage(file)) return read_metaimage(file, notes);
  if (const auto header = find_nifti_header(path)) return read_nifti(*header, notes);
  if (dicom::has_signature(file)) return read_dicom_volume(path, modalities, notes);
  if (hdf5::has_signature(file)) return read_hdf5_volume(path, notes);
  if (file.size_bytes() == 0) fail_as_damaged(path, "it is empty");
  return std::nullopt;
}

Volume read_volume(const std::filesystem::path& path, std::vector<std::string>& notes) {
  Notes said;
  std::optional<Volume> found = read_by_content(path, Modalities::kCt, said);
  if (!found) {
    fail_in(path,
            "is damaged, or none of MetaImage, NIfTI, DICOM and HDF5; name the header of raw voxels, or "
            "convert it");
  }
  Volume volume = std::move(*found);
  require_depth(path, volume.grid.size);
  // Such are values that still have a scanner's offset, and attenuation coefficients.
  if (std::none_of(volume.values.begin(), volume.values.end(), [](float value) { return value < -10; }))
    said.say("no voxel is as low as fat or air; check that the volume is in HU");
  replace_non_finite(path, volume.values, said);
  said.append_to(notes);
  return volume;
}

}  // namespace tactus::io
