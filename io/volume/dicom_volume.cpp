#include <optional>

#include "io/dicom/frame_decoder.hpp"
#include "io/fail.hpp"
#include "io/volume/readers.hpp"
#include "io/volume/slice_stack.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::io {
namespace {

/// Sets `units` if the slice states them.
Rescale read_rescale(const DicomSlice& slice, const dicom::FrameDecoder& decoder, std::string& units,
                     Notes& notes) {
  const dicom::DataSet& attributes = decoder.attributes();
  if (!attributes.items(dicom::kModalityLut).empty()) {
    fail_in(slice.file, "has a Modality LUT, which a CT does not; export it with a rescale to HU");
  }
  const auto number = [&](dicom::Tag tag, std::string_view name, double otherwise) {
    const dicom::DataSet& holder = holder_of(attributes, tag, slice.frame);
    if (const std::optional<double> value = holder.number(tag)) return *value;
    if (!holder.text(tag).empty()) fail_as_damaged(slice.file, fmt::format("its {} is no number", name));
    notes.count(fmt::format("slices without a {}, which is taken as {}", name, otherwise));
    return otherwise;
  };
  const Rescale rescale{number(dicom::kRescaleSlope, "Rescale Slope", 1),
                        number(dicom::kRescaleIntercept, "Rescale Intercept", 0),
                        read_padding(attributes, decoder.layout())};
  if (rescale.slope == 0) fail_as_damaged(slice.file, "its Rescale Slope is 0");
  const std::string_view unit =
      holder_of(attributes, dicom::kRescaleType, slice.frame).text(dicom::kRescaleType);
  if (!unit.empty() && !units.empty() && unit != units)
    fail_in(slice.file, "has another Rescale Type than the slices before it; export the series again");
  if (!unit.empty()) units = unit;
  return rescale;
}

}  // namespace

StoredVolume read_dicom_volume(const std::filesystem::path& path, Modalities modalities, Notes& notes) {
  const DicomSeries series = find_dicom_series(path, modalities, notes);
  const SliceStack stack(path, series, notes);
  Volume volume{stack.grid(), {}};
  std::optional<dicom::FrameDecoder> decoder;
  std::vector<float> pixels;
  std::string units;
  for (std::size_t i = 0; i < series.slices.size(); ++i) {
    const DicomSlice& slice = series.slices[i];
    if (i == 0 || slice.file != series.slices[i - 1].file)
      decoder.emplace(slice.file, dicom::Parser::Items::kAll);
    if (decoder->layout().raster.matrix != series.matrix)
      fail_in(slice.file, "changed while it was read; try again");
    while (decoder->frames_read() < slice.frame) decoder->next(notes);
    pixels.clear();
    append_slice(decoder->next(notes), read_rescale(slice, *decoder, units, notes), pixels);
    volume.values.resize(volume.grid.voxels());  // only once a slice has borne out the stated size
    stack.add(i, pixels, volume.values);
  }
  return {std::move(volume), units};
}

}  // namespace tactus::io
