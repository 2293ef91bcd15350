#include <optional>

#include "io/fail.hpp"
#include "io/formats/dicom/format.hpp"
#include "io/formats/dicom/frame_decoder.hpp"
#include "io/volume/slice_stack.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::io {
namespace {

/// Sets `units` if the slice states them.
Rescale read_rescale(const DicomSlice& slice, const dicom::FrameDecoder& decoder, std::string& units,
                     Notes& notes) {
  const dicom::DataSet attributes = decoder.file().attributes(slice.frame);
  if (!attributes.items(DCM_ModalityLUTSequence).empty()) {
    fail_in(slice.file, "has a Modality LUT, which a CT does not; export it with a rescale to HU");
  }
  const auto number = [&](dicom::Tag tag, std::string_view name, double otherwise) {
    if (const std::optional<double> value = attributes.number(tag)) return *value;
    if (!attributes.text(tag).empty()) fail_as_damaged(slice.file, fmt::format("its {} is no number", name));
    notes.count(fmt::format("slices without a {}, which is taken as {}", name, otherwise));
    return otherwise;
  };
  const Rescale rescale{number(DCM_RescaleSlope, "Rescale Slope", 1),
                        number(DCM_RescaleIntercept, "Rescale Intercept", 0),
                        read_padding(attributes, decoder.layout())};
  if (rescale.slope == 0) fail_as_damaged(slice.file, "its Rescale Slope is 0");
  const std::string unit = attributes.text(DCM_RescaleType);
  if (!unit.empty() && !units.empty() && unit != units)
    fail_in(slice.file, "has another Rescale Type than the slices before it; export the series again");
  if (!unit.empty()) units = unit;
  return rescale;
}

}  // namespace

StoredVolume read_dicom_volume(const std::filesystem::path& path, const VolumeRequest& request,
                               Notes& notes) {
  const DicomSeries series = find_dicom_series(path, request.modalities, notes);
  const SliceStack stack(path, series, notes);
  Volume volume{stack.grid(), {}};
  std::optional<dicom::FrameDecoder> decoder;
  std::vector<float> pixels;
  std::string units;
  for (std::size_t i = 0; i < series.slices.size(); ++i) {
    const DicomSlice& slice = series.slices[i];
    if (i == 0 || slice.file != series.slices[i - 1].file) decoder.emplace(slice.file);
    if (decoder->layout().raster.matrix != series.matrix)
      fail_in(slice.file, "changed while it was read; try again");
    while (decoder->frames_read() < slice.frame) decoder->next(notes);
    pixels.clear();
    append_slice(decoder->next(notes), read_rescale(slice, *decoder, units, notes), pixels);
    // The memory is taken only once a slice has borne out the stated size.
    volume.values.resize(volume.grid.voxels());
    stack.add(i, pixels, volume.values);
  }
  // A CT has to state its type only if that is not HU. One that does not rescale at all may hold anything.
  const dicom::DataSet last = decoder->file().attributes(series.slices.back().frame);
  if (units.empty() && last.text(DCM_Modality) == "CT" && last.number(DCM_RescaleIntercept).value_or(0) != 0)
    units = "HU";
  return {std::move(volume), units == "US" ? "" : units};  // US stands for unspecified.
}

}  // namespace tactus::io
