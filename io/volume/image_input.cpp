#include <algorithm>

#include "io/fail.hpp"
#include "io/formats/dicom/format.hpp"
#include "io/formats/dicom/frame_decoder.hpp"
#include "io/volume/image_file.hpp"
#include "io/volume/value_units.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

/// Makes the grid of pictures that have no place. Several become slices. A spacing of 0 is unknown.
VoxelGrid grid_of_pictures(const fs::path& path, Extent matrix, int count, double x_mm, double y_mm,
                           Notes& notes) {
  if (!(x_mm > 0 && y_mm > 0)) x_mm = y_mm = 1;
  if (count > 1) notes.say(fmt::format("its {} pictures are taken as slices, one pixel apart", count));
  const VoxelGrid grid{
      checked_size(path, std::array<double, 3>{1.0 * matrix.width, 1.0 * matrix.height, 1.0 * count}),
      {},
      {{{x_mm, 0, 0}, {0, y_mm, 0}, {0, 0, count > 1 ? x_mm : 1}}}};
  check_placement(path, grid);
  return grid;
}

/// Reads the values as they are stored. The reader of X-ray frames would refuse other modalities.
Volume read_dicom_pictures(const fs::path& path, Notes& notes) {
  dicom::FrameDecoder decoder(path);
  const dicom::DataSet attributes = decoder.file().attributes();
  std::vector<double> spacing_mm = attributes.numbers(DCM_PixelSpacing);
  if (spacing_mm.empty()) spacing_mm = attributes.numbers(DCM_ImagerPixelSpacing);
  spacing_mm.resize(2);  // rows first
  const int frames = decoder.layout().frames;
  Volume volume{
      grid_of_pictures(path, decoder.layout().raster.matrix, frames, spacing_mm[1], spacing_mm[0], notes),
      {}};
  for (int frame = 0; frame < frames; ++frame) append_slice(decoder.next(notes), {}, volume.values);
  return volume;
}

/// Frames have no distance, and steps of exactly 1 stand for a spacing that is not stated.
StoredVolume without_place(Volume pictures) {
  const bool has_spacing = pictures.grid.size[2] == 1 && length(pictures.grid.steps[0]) != 1;
  return {.volume = std::move(pictures),
          .spacing_doubt = has_spacing ? "" : "states no spacing",
          .axes_doubt = "does not say where it lies",
          .has_pixel_spacing = has_spacing,
          .is_placed = false,
          .is_picture = true};
}

/// A slice stands for its whole series, unless all of that lies at one position, as a film does.
StoredVolume read_dicom(const fs::path& path, Notes& notes) {
  if (!leads_to_dicom_series(path)) return without_place(read_dicom_pictures(path, notes));
  Notes unheard;
  const DicomSeries series = find_dicom_series(path, Modalities::kAny, unheard);
  const Millimetres& position = series.slices.front().position;
  if (std::ranges::any_of(series.slices,
                          [&](const DicomSlice& slice) { return length(slice.position - position) > 0; }))
    return read_dicom_volume(path, {}, notes);
  Volume volume = read_dicom_pictures(series.slices.front().file, notes);
  if (volume.grid.size[2] > 1) return without_place(std::move(volume));
  volume.grid = {volume.grid.size, position, {series.to_next_column, series.to_next_row, {}}};
  complete_flat_grid(volume.grid);
  check_placement(path, volume.grid);
  return {std::move(volume)};
}

StoredVolume read_any(const fs::path& path, const VolumeOptions& options, Notes& notes) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored) && picture_reader_for(InputFile(path)) == open_dicom)
    return read_dicom(path, notes);
  return read_stored_volume(path, {.options = options}, notes);
}

}  // namespace

ImageFile read_image(const fs::path& path, std::vector<std::string>& notes, const VolumeOptions& options) {
  Notes said;
  StoredVolume stored = read_any(path, options, said);
  apply_stated_grid(path, options, stored);
  // An image without any spacing is worked on in voxels, and a picture claims no side of a patient.
  if (stored.has_pixel_spacing) require_spacing(path, stored);
  if (!stored.is_picture) require_axes(path, stored);
  const bool has_spacing = stored.spacing_doubt.empty();
  if (!has_spacing && stored.volume.grid.size[2] > 1)
    said.say(stored.spacing_doubt + ", so no volumes in mm3 are given; --volume-spacing gives it one");
  convert_to_hounsfield(stored.units, stored.volume.values, said);
  said.append_to(notes);
  return {std::move(stored.volume), stored.is_placed, has_spacing, stored.axes_doubt.empty()};
}

ImageFile read_seeds(const fs::path& path, std::vector<std::string>& notes) {
  Notes said;
  StoredVolume stored = read_any(path, {}, said);
  if (stored.once_lossy)
    fail_in(path, "is a JPEG, which blurs labels into others; draw the seeds in a PNG or TIFF");
  said.append_to(notes);
  return {std::move(stored.volume), stored.is_placed, stored.spacing_doubt.empty(),
          stored.axes_doubt.empty()};
}

}  // namespace tactus::io
