// A classic CT series, which every viewer opens: a folder with one file a slice.
#include <algorithm>
#include <cmath>

#include "io/fail.hpp"
#include "io/formats/dicom/file.hpp"
#include "io/formats/dicom/format.hpp"
#include "io/formats/dicom/modules.hpp"
#include "io/system/numbered_name.hpp"
#include "io/system/pending_folder.hpp"
#include "io/volume/stored_voxels.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

NumberedName slice_name() { return {"slice_", 4, ".dcm"}; }

/// Other programs name their slices in the same way.
bool is_own_slice(const fs::path& file) {
  if (!slice_name().gives(file.filename())) return false;
  try {
    return dicom::File(file).attributes().text(DCM_ImplementationClassUID) == dicom::kTactusUid;
  } catch (const Error&) {
    return false;
  }
}

/// HU and labels are stored as they are, unless that would clip them.
Rescale choose_rescale(std::span<const float> values, bool are_whole) {
  const auto [lowest, highest] = std::ranges::minmax(values);
  if (are_whole && lowest >= INT16_MIN && highest <= INT16_MAX) return {};
  const double range = static_cast<double>(highest) - lowest;
  return {range > 0 ? range / (2 * INT16_MAX) : 1, lowest + range / 2};
}

/// The window runs from air to just above all but the brightest specks.
Window window_for(std::span<const float> values, float air) {
  constexpr std::size_t kSamples = 1 << 18;
  std::vector<float> above_air;
  for (std::size_t i = 0; i < values.size(); i += values.size() / kSamples | 1)
    above_air.push_back(values[i] - air);
  return {air, air + choose_window(ImageKind::kTransmission, above_air).white};
}

}  // namespace

void check_dicom_series_output(const fs::path& folder) { check_replaceable_folder(folder, is_own_slice); }

void write_dicom_series(const fs::path& path, const Volume& volume, const VolumeLabel& label) {
  const VoxelGrid& grid = volume.grid;
  if (!are_perpendicular(grid.steps[0], grid.steps[1]))
    fail_in(path, "cannot hold slices whose rows and columns are not at right angles; write an .mha file");
  const bool is_hu = label.units == "HU";
  const Rescale rescale = choose_rescale(volume.values, is_hu || label.units == kLabelUnits);
  DcmDataset shared;
  dicom::put_series(shared,
                    {grid, label.study, label.description, label.units,
                     window_for(volume.values, is_hu ? kAirHu : 0), rescale.slope, rescale.intercept});

  PendingFolder folder(path, is_own_slice);
  std::vector<std::int16_t> stored(grid.voxels() / grid.size[2]);
  const std::string_view pixels(reinterpret_cast<const char*>(stored.data()), std::span(stored).size_bytes());
  for (int k = 0; k < grid.size[2]; ++k) {
    std::ranges::transform(
        std::span(volume.values).subspan(k * stored.size(), stored.size()), stored.begin(),
        [&](float value) { return std::lrint((value - rescale.intercept) / rescale.slope); });
    std::string bytes =
        dicom::encode_slice_start(shared, grid, k) + dicom::encode_pixel_header(pixels.size());
    folder.add_file(slice_name().with(k + 1), bytes.append(pixels));
  }
  folder.commit();
}

}  // namespace tactus::io
