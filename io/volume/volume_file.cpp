#include "io/volume/volume_file.hpp"

#include <algorithm>
#include <cmath>

#include "io/fail.hpp"
#include "io/formats/dicom/signature.hpp"
#include "io/formats/hdf5/input.hpp"
#include "io/formats/metaimage/meta_header.hpp"
#include "io/volume/readers.hpp"
#include "io/volume/value_units.hpp"
#include "kernels/math/transform.hpp"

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

StoredVolume read_by_content(const std::filesystem::path& path, Modalities modalities,
                             const VolumeOptions& options, Notes& notes) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  if (const auto header = is_folder ? std::nullopt : find_nifti_header(path))
    return read_nifti(*header, options, notes);
  if (options.names_form()) fail_in<UsageError>(path, "is no NIfTI, so it has no {}", options.axes);
  if (std::optional<StoredVolume> stack = read_picture_stack(path, notes)) return std::move(*stack);
  if (is_folder) return read_dicom_volume(path, modalities, notes);
  const InputFile file(path);
  if (is_metaimage(file)) return read_metaimage(file, notes);
  if (dicom::has_signature(file)) return read_dicom_volume(path, modalities, notes);
  if (hdf5::has_signature(file)) return read_hdf5_volume(path);
  if (file.size_bytes() == 0) fail_as_damaged(path, "it is empty");
  fail_in(path,
          "is damaged, or none of MetaImage, NIfTI, DICOM, HDF5, TIFF, PNG and JPEG; name the header of raw "
          "voxels, or convert it");
}

Volume read_volume(const std::filesystem::path& path, std::vector<std::string>& notes,
                   const VolumeOptions& options) {
  Notes said;
  StoredVolume stored = read_by_content(path, Modalities::kCt, options, said);
  auto& [grid, values] = stored.volume;
  require_depth(path, grid.size);
  apply_stated_grid(path, options, stored);
  require_spacing(path, stored);
  require_axes(path, stored);
  if (stored.is_picture) grid.origin = centre_of(grid) * -1;
  const std::string& units = options.units.empty() ? stored.units : options.units;
  require_known_unit(path, units, values);
  convert_to_hounsfield(units, values, said);
  replace_non_finite(path, values, said);
  said.append_to(notes);
  return std::move(stored.volume);
}

}  // namespace tactus::io
