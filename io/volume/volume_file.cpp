#include "io/volume/volume_file.hpp"

#include <algorithm>
#include <cmath>

#include "io/fail.hpp"
#include "io/formats/dicom/format.hpp"
#include "io/formats/metaimage/format.hpp"
#include "io/formats/nifti/format.hpp"
#include "io/formats/picture/format.hpp"
#include "io/text/text.hpp"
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

StoredVolume read_stored_volume(const std::filesystem::path& path, const VolumeRequest& request,
                                Notes& notes) {
  const FileFormat* const format = format_by_content(path, &FileFormat::read_volume);
  ReadVolume* const read = format != nullptr ? format->read_volume : nullptr;
  if (request.options.names_form() && read != read_nifti)
    fail_in<UsageError>(path, "is no NIfTI, so it has no {}", request.options.axes);
  if (read != nullptr) return read(path, request, notes);
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    std::optional<StoredVolume> pictures = read_picture_folder(path, notes);
    return pictures ? std::move(*pictures) : read_dicom_volume(path, request, notes);
  }
  if (InputFile(path).size_bytes() == 0) fail_as_damaged(path, "it is empty");
  fail_in(path, "is damaged, or none of {}; name the header of raw voxels, or convert it",
          list_format_names(&FileFormat::read_volume, "and"));
}

bool is_self_contained_volume(const std::filesystem::path& path) {
  const FileFormat* const format = format_by_content(path, &FileFormat::read_volume);
  if (format == nullptr) return false;
  return format->read_volume == read_nifti ||
         (format->read_volume == read_metaimage &&
          lower_case(MetaHeader(InputFile(path)).text("ElementDataFile")) == "local");
}

Volume read_volume(const std::filesystem::path& path, std::vector<std::string>& notes,
                   const VolumeOptions& options) {
  Notes said;
  StoredVolume stored = read_stored_volume(path, {.modalities = Modalities::kCt, .options = options}, said);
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
