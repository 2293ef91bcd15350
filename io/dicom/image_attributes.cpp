#include "io/dicom/image_attributes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/dicom/frame_placement.hpp"
#include "io/dicom/study_tags.hpp"
#include "io/fail.hpp"

namespace tactus::io::dicom {
namespace {

int integer(const DataSet& attributes, Tag tag, int otherwise) {
  constexpr double kMost = 1e9;
  return static_cast<int>(std::clamp(attributes.number(tag).value_or(otherwise), -kMost, kMost));
}

float as_pixel(std::uint16_t word, const PixelLayout& layout) {
  return layout.raster.kind == SampleKind::kSigned ? static_cast<std::int16_t>(word) : word;
}

/// Entries of 8 bits may be packed two to a word.
std::vector<std::uint16_t> read_table(const DataSet& holder, Tag descriptor, Tag data) {
  const std::vector<std::uint16_t> description = holder.words(descriptor);
  std::vector<std::uint16_t> words = holder.words(data);
  if (description.size() != 3) return {};
  const std::size_t entries = description[0] == 0 ? 65536 : description[0];
  if (words.size() == entries) return words;
  if (words.size() != (entries + 1) / 2) return {};
  std::vector<std::uint16_t> bytes(entries);
  for (std::size_t i = 0; i < entries; ++i) bytes[i] = words[i / 2] >> (i % 2 * 8) & 0xFF;
  return bytes;
}

std::vector<std::array<std::uint16_t, 3>> read_palette(const DataSet& attributes) {
  const auto channel = [&](Tag data) { return read_table(attributes, kRedPaletteDescriptor, data); };
  const auto red = channel(kRedPalette);
  const auto green = channel(kGreenPalette);
  const auto blue = channel(kBluePalette);
  if (red.empty() || green.empty() || blue.empty()) return {};
  const std::size_t first = attributes.words(kRedPaletteDescriptor)[1];
  std::vector<std::array<std::uint16_t, 3>> palette(first, {red[0], green[0], blue[0]});
  for (std::size_t i = 0; i < red.size(); ++i) palette.push_back({red[i], green[i], blue[i]});
  return palette;
}

const DataSet* find_table_to_linear(const DataSet& attributes) {
  for (const DataSet& table : holder_of(attributes, kIntensityLut).items(kIntensityLut)) {
    if (table.text(kLutFunction) == "TO_LINEAR") return &table;
  }
  return attributes.items(kModalityLut).empty() ? nullptr : attributes.items(kModalityLut).data();
}

/// Of stored values.
bool shows_low_as_white(const DataSet& attributes) {
  const bool slope_falls = holder_of(attributes, kRescaleSlope).number(kRescaleSlope).value_or(1) < 0;
  return (attributes.text(kPhotometric) == "MONOCHROME1") != slope_falls;
}

/// Without a stated sign, custom decides: radiographs show radiation as black, and fluoroscopy as white.
bool falls_with_dose(const DataSet& attributes) {
  const double sign = holder_of(attributes, kIntensitySign).number(kIntensitySign).value_or(0);
  if (sign != 0) return sign < 0;
  const std::string_view modality = attributes.text(kModality);
  return shows_low_as_white(attributes) != (modality == "CR" || modality == "DX" || modality == "MG");
}

PixelCoding read_coding(const DataSet& attributes, const PixelLayout& layout) {
  const bool is_signed = layout.raster.kind == SampleKind::kSigned;
  const auto number = [&](Tag tag) { return holder_of(attributes, tag).number(tag); };

  PixelCoding coding;
  coding.highest = layout.raster.palette.empty() ? std::exp2(layout.bits_stored - (is_signed ? 1 : 0)) - 1
                                                 : layout.raster.highest();
  coding.logarithmic = holder_of(attributes, kIntensityRelationship).text(kIntensityRelationship) == "LOG";
  if (const DataSet* table = find_table_to_linear(attributes)) {
    coding.to_linear = read_table(*table, kLutDescriptor, kLutData);
    if (!coding.to_linear.empty()) coding.first_in_table = as_pixel(table->words(kLutDescriptor)[1], layout);
  }
  coding.padding = read_padding(attributes, layout);

  const float slope = number(kRescaleSlope).value_or(1);
  const float intercept = number(kRescaleIntercept).value_or(0);
  if (std::isnormal(slope) && std::isfinite(intercept)) {
    // A negative slope is a flip followed by a positive one.
    coding.slope = std::abs(slope);
    coding.intercept = intercept + std::min(slope, 0.0F) * coding.highest;
    if (is_signed && slope > 0) coding.lowest = std::clamp(-intercept / slope, -coding.highest - 1, 0.0F);
  }
  coding.falls_with_dose = falls_with_dose(attributes);
  return coding;
}

std::array<float, 2> read_spacing_mm(const DataSet& attributes) {
  for (const Tag tag : {kImagerPixelSpacing, kPixelSpacing, kImagePlanePixelSpacing}) {
    const std::vector<double> values = holder_of(attributes, tag).numbers(tag);
    if (values.empty()) continue;
    const float between_rows = values.front();
    const float between_columns = values.back();
    if (between_rows > 0 && between_columns > 0 && std::isfinite(between_rows + between_columns)) {
      return {between_columns, between_rows};
    }
  }
  return {};
}

std::optional<double> read_frame_time_ms(const DataSet& attributes) {
  const std::vector<double> steps_ms = attributes.numbers(kFrameTimeVector);  // the first is 0
  const int last = static_cast<int>(attributes.items(kPerFrameGroups).size()) - 1;
  const auto acquired_ms = [&](int frame) {
    return read_acquisition_time_ms(attributes, frame).value_or(NAN);
  };
  for (const double candidate_ms : {
           attributes.number(kFrameTime).value_or(0),
           steps_ms.size() < 2 ? 0
                               : std::reduce(steps_ms.begin() + 1, steps_ms.end()) / (steps_ms.size() - 1),
           last < 1 ? 0 : (acquired_ms(last) - acquired_ms(0)) / last,
           1000 / attributes.number(kCineRate).value_or(0),
           1000 / attributes.number(kDisplayFrameRate).value_or(0),
       }) {
    if (candidate_ms > 0 && std::isfinite(candidate_ms)) return candidate_ms;
  }
  return std::nullopt;
}

std::vector<NamedMask> read_masks(const DataSet& attributes, int frames) {
  std::vector<NamedMask> masks;
  for (const DataSet& item : attributes.items({0x00286100, "SQ"})) {
    NamedMask mask;
    for (const int number : item.words({0x00286110, "US"})) {
      if (number >= 1 && number <= frames) mask.frames.push_back(number - 1);
    }
    const std::vector<std::uint16_t> range = item.words({0x00286102, "US"});
    if (!masks.empty() && !range.empty()) mask.first_image = range[0] - 1;
    if (!mask.frames.empty()) masks.push_back(mask);
  }
  return masks;
}

}  // namespace

PixelLayout read_layout(const std::filesystem::path& path, const DataSet& attributes) {
  PixelLayout layout;
  Raster& raster = layout.raster;
  const std::string_view photometric = attributes.text(kPhotometric);
  raster.matrix = checked_matrix(path, integer(attributes, kColumns, 0), integer(attributes, kRows, 0));
  raster.bits = integer(attributes, kBitsAllocated, 0);
  raster.kind =
      integer(attributes, kPixelRepresentation, 0) == 1 ? SampleKind::kSigned : SampleKind::kUnsigned;
  raster.channels = integer(attributes, kSamplesPerPixel, 1);
  // JPEG 2000 undoes its own colour transforms, YBR_RCT and YBR_ICT.
  raster.rgb =
      raster.channels == 3 && !photometric.starts_with("YBR_FULL") && !photometric.starts_with("YBR_PARTIAL");
  raster.planar = integer(attributes, kPlanarConfiguration, 0) == 1;
  const bool has_palette = photometric == "PALETTE COLOR";
  if (has_palette) raster.palette = read_palette(attributes);
  if ((raster.bits != 8 && raster.bits != 16 && raster.bits != 32) || raster.channels > 3 ||
      !raster.is_supported() || (has_palette && raster.palette.empty())) {
    fail_in(path, "has unsupported pixels ({:?}, {} samples of {} bits); export it in 8 or 16 bits of grey",
            photometric.substr(0, 16), raster.channels, raster.bits);
  }
  layout.bits_stored = integer(attributes, kBitsStored, raster.bits);
  layout.low_bit = std::max(0, integer(attributes, kHighBit, 0) + 1 - layout.bits_stored);
  if (layout.bits_stored < 1 || layout.low_bit + layout.bits_stored > raster.bits) {
    fail_as_damaged(path, "its stored bits lie outside those allocated");
  }
  layout.frames = std::max(1, integer(attributes, kNumberOfFrames, 1));
  return layout;
}

std::optional<std::array<float, 2>> read_padding(const DataSet& attributes, const PixelLayout& layout) {
  const std::vector<std::uint16_t> value = attributes.words(kPaddingValue);
  if (value.empty()) return std::nullopt;
  const float first = as_pixel(value[0], layout);
  const float last = as_pixel(integer(attributes, kPaddingRangeLimit, value[0]), layout);
  return {{std::min(first, last), std::max(first, last)}};
}

DetectorHeader read_header(const std::filesystem::path& path, const DataSet& attributes,
                           const PixelLayout& layout, Notes& notes) {
  const std::string_view modality = attributes.text(kModality);
  if (modality == "CT") notes.say("CT images are taken as X-ray projections");
  const PixelCoding coding = read_coding(attributes, layout);
  DetectorHeader header;
  header.first = {path, "", layout.raster.matrix, coding};
  header.floats = layout.raster.needs_floats() || coding.rescales();
  header.detector = {.full_scale = coding.highest,
                     .shown_inverted = shows_low_as_white(attributes) != coding.falls_with_dose,
                     .pixel_spacing_mm = read_spacing_mm(attributes),
                     .frame_time_ms = read_frame_time_ms(attributes),
                     .once_lossy = attributes.text(kLossyCompression) == "01",
                     .is_mr = modality == "MR"};
  const double thickness_mm = holder_of(attributes, kSliceThickness).number(kSliceThickness).value_or(0);
  if (thickness_mm > 0 && thickness_mm < 1e7) header.detector.slice_thickness_mm = thickness_mm;
  for (const auto& [tag, text] : kStudyTags) header.study.*text = attributes.text(tag);
  header.study.series_description = attributes.text(kSeriesDescription);
  header.study.protocol_name = attributes.text(kProtocolName);
  header.study.series_date = attributes.text(kSeriesDate);
  header.study.series_time = attributes.text(kSeriesTime);
  header.masks = read_masks(attributes, layout.frames);
  if (holder_of(attributes, kIntensityRelationship).text(kIntensityRelationship) == "DISP")
    header.detector.meaning.values = PixelValues::kDisplay;
  header.series_uid = attributes.text(kSeriesUid);
  header.instance_number = integer(attributes, kInstanceNumber, 0);
  if (modality == "MR" || modality == "US" || modality == "PT" || modality == "NM")
    header.finished_modality = std::string(modality);
  return header;
}

}  // namespace tactus::io::dicom
