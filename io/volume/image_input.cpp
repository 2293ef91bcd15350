#include <algorithm>

#include "io/detector/detector_reader.hpp"
#include "io/dicom/frame_decoder.hpp"
#include "io/fail.hpp"
#include "io/image_file.hpp"
#include "io/limits.hpp"
#include "io/volume/readers.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

/// Of pictures that have no place. Several become slices. A spacing of 0 is unknown.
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

Volume read_pictures(const fs::path& path, DetectorReader& reader, Notes& notes) {
  const Extent matrix = reader.header().first.matrix;
  std::vector<float> values;
  int count = 0;
  DetectorFrame frame;
  for (FrameStorage storage; reader.next(frame, storage); ++count) {
    if (storage.matrix != matrix) fail_in(path, "has pictures of different sizes; export one of them");
    if (values.size() + matrix.area() > kMaxVoxels)
      fail_in(path, "has more than {} pixels; crop or bin it", kMaxVoxels);
    std::visit([&](const auto& stored) { values.insert(values.end(), stored.begin(), stored.end()); },
               frame.counts);
  }
  const auto [x_mm, y_mm] = reader.header().detector.pixel_spacing_mm;
  return {grid_of_pictures(path, matrix, count, x_mm, y_mm, notes), std::move(values)};
}

/// With the values as they are stored. The reader of X-ray frames would refuse other modalities.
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

/// A slice stands for its whole series, unless all of that lies at one position, as a film does.
Volume read_dicom(const fs::path& path, Notes& notes) {
  if (!leads_to_dicom_series(path)) return read_dicom_pictures(path, notes);
  Notes unheard;
  const DicomSeries series = find_dicom_series(path, Modalities::kAny, unheard);
  const Millimetres& position = series.slices.front().position;
  if (std::ranges::any_of(series.slices,
                          [&](const DicomSlice& slice) { return length(slice.position - position) > 0; }))
    return read_dicom_volume(path, Modalities::kAny, notes);
  Volume volume = read_dicom_pictures(series.slices.front().file, notes);
  if (volume.grid.size[2] > 1) return volume;
  volume.grid = {volume.grid.size, position, {series.to_next_column, series.to_next_row, {}}};
  complete_flat_grid(volume.grid);
  check_placement(path, volume.grid);
  return volume;
}

Volume read_any(const fs::path& path, Notes& notes) {
  if (std::error_code ignored; !fs::is_directory(path, ignored)) {
    OpenDetectorReader* const open = picture_reader_for(InputFile(path));
    if (open == open_dicom) return read_dicom(path, notes);
    if (open != nullptr) return read_pictures(path, *open(path, notes), notes);
  }
  std::optional<Volume> volume = read_by_content(path, Modalities::kAny, notes);
  if (!volume)
    fail_in(path, "is damaged, or none of MetaImage, NIfTI, DICOM, HDF5, PNG and TIFF; convert it");
  return std::move(*volume);
}

}  // namespace

Volume read_image(const fs::path& path, std::vector<std::string>& notes) {
  Notes said;
  Volume image = read_any(path, said);
  said.append_to(notes);
  return image;
}

}  // namespace tactus::io
