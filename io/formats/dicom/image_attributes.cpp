#include "io/formats/dicom/image_attributes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>

#include "io/fail.hpp"
#include "io/formats/dicom/study_attributes.hpp"
#include "io/limits.hpp"
#include "io/time/calendar.hpp"
#include "kernels/math/volume.hpp"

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
  const auto channel = [&](Tag data) {
    return read_table(attributes, DCM_RedPaletteColorLookupTableDescriptor, data);
  };
  const auto red = channel(DCM_RedPaletteColorLookupTableData);
  const auto green = channel(DCM_GreenPaletteColorLookupTableData);
  const auto blue = channel(DCM_BluePaletteColorLookupTableData);
  if (red.empty() || green.empty() || blue.empty()) return {};
  const std::size_t first = attributes.words(DCM_RedPaletteColorLookupTableDescriptor)[1];
  std::vector<std::array<std::uint16_t, 3>> palette(first, {red[0], green[0], blue[0]});
  for (std::size_t i = 0; i < red.size(); ++i) palette.push_back({red[i], green[i], blue[i]});
  return palette;
}

DataSet find_table_to_linear(const DataSet& attributes) {
  for (const DataSet& table : attributes.items(DCM_PixelIntensityRelationshipLUTSequence)) {
    if (table.text(DCM_LUTFunction) == "TO_LINEAR") return table;
  }
  const std::vector<DataSet> tables = attributes.items(DCM_ModalityLUTSequence);
  return tables.empty() ? DataSet{} : tables[0];
}

PixelMeaning read_meaning(const DataSet& attributes) {
  const std::string relationship = attributes.text(DCM_PixelIntensityRelationship);
  const std::string type = attributes.text(DCM_ImageType);
  const bool is_capture =
      (attributes.text(DCM_SOPClassUID) + ".").starts_with(UID_SecondaryCaptureImageStorage ".") ||
      type.starts_with("DERIVED\\SECONDARY");
  const bool is_processed =
      (is_capture && relationship.empty()) ||
      (attributes.text(DCM_PresentationIntentType) == "FOR PRESENTATION" && relationship != "LIN");
  const std::string derivation = attributes.text(DCM_DerivationDescription);
  PixelMeaning meaning{
      .is_subtracted = type.starts_with("DERIVED") && type.find("SUBTRACTION") != std::string::npos,
      .has_assumed_decades = derivation.find(kAssumedDecades) != std::string::npos,
      .is_transmission = derivation.ends_with(kTransmission)};
  if (is_processed || relationship == "DISP" || relationship == "OTHER" ||
      attributes.text(DCM_Modality) == "CT")
    meaning.values = PixelValues::kDisplay;
  if (attributes.text(DCM_RescaleType) == kLineIntegralType) meaning.values = PixelValues::kAttenuation;
  for (const DataSet& code : attributes.items(DCM_DerivationCodeSequence))
    meaning.is_subtracted = meaning.is_subtracted || code.text(DCM_CodeValue) == kSubtractionCode;
  return meaning;
}

/// Low refers to the stored values.
bool shows_low_as_white(const DataSet& attributes) {
  const bool slope_falls = attributes.number(DCM_RescaleSlope).value_or(1) < 0;
  return (attributes.text(DCM_PhotometricInterpretation) == "MONOCHROME1") != slope_falls;
}

/// Without a stated sign, custom decides: radiographs show radiation as black, and fluoroscopy as white.
bool falls_with_dose(const DataSet& attributes) {
  const double sign = attributes.number(DCM_PixelIntensityRelationshipSign).value_or(0);
  if (sign != 0) return sign < 0;
  const std::string modality = attributes.text(DCM_Modality);
  return shows_low_as_white(attributes) != (modality == "CR" || modality == "DX" || modality == "MG");
}

PixelCoding read_coding(const DataSet& attributes, const PixelLayout& layout) {
  const bool is_signed = layout.raster.kind == SampleKind::kSigned;

  PixelCoding coding;
  coding.highest = layout.raster.palette.empty() ? std::exp2(layout.bits_stored - (is_signed ? 1 : 0)) - 1
                                                 : layout.raster.highest();
  coding.logarithmic = attributes.text(DCM_PixelIntensityRelationship) == "LOG" &&
                       attributes.text(DCM_RescaleType) != kLineIntegralType;
  const DataSet table = find_table_to_linear(attributes);
  coding.to_linear = read_table(table, DCM_LUTDescriptor, DCM_LUTData);
  if (!coding.to_linear.empty()) coding.first_in_table = as_pixel(table.words(DCM_LUTDescriptor)[1], layout);
  coding.padding = read_padding(attributes, layout);

  const float slope = attributes.number(DCM_RescaleSlope).value_or(1);
  const float intercept = attributes.number(DCM_RescaleIntercept).value_or(0);
  if (std::isnormal(slope) && std::isfinite(intercept)) {
    // A negative slope is a flip followed by a positive one.
    coding.slope = std::abs(slope);
    coding.intercept = intercept + std::min(slope, 0.0F) * coding.highest;
    if (is_signed && slope > 0) coding.lowest = std::clamp(-intercept / slope, -coding.highest - 1, 0.0F);
  }
  coding.falls_with_dose = falls_with_dose(attributes);
  return coding;
}

/// Returns the window as stored values. A curve has no ends, and after a table the window is in the table's
/// values.
std::array<float, 2> read_window(const DataSet& attributes) {
  const std::string function = attributes.text(DCM_VOILUTFunction);
  if (function == "SIGMOID" || !attributes.items(DCM_ModalityLUTSequence).empty()) return {};
  const double step = function == "LINEAR_EXACT" ? 0 : 1;
  const double center = attributes.number(DCM_WindowCenter).value_or(NAN) - step / 2 -
                        attributes.number(DCM_RescaleIntercept).value_or(0);
  const double half_width = (attributes.number(DCM_WindowWidth).value_or(0) - step) / 2;
  const double slope = attributes.number(DCM_RescaleSlope).value_or(1);
  if (!(half_width > 0)) return {};
  return {static_cast<float>((center - half_width) / slope),
          static_cast<float>((center + half_width) / slope)};
}

std::array<float, 2> read_spacing_mm(const DataSet& attributes) {
  for (Tag tag : {DCM_ImagerPixelSpacing, DCM_PixelSpacing, DCM_ImagePlanePixelSpacing}) {
    const std::vector<double> values = attributes.numbers(tag);
    if (values.empty()) continue;
    const float between_rows = values.front();
    const float between_columns = values.back();
    if (between_rows > 0 && between_columns > 0 && std::isfinite(between_rows + between_columns)) {
      return {between_columns, between_rows};
    }
  }
  return {};
}

std::optional<double> read_frame_time_ms(const File& file) {
  const DataSet attributes = file.attributes();
  const std::vector<double> steps_ms = attributes.numbers(DCM_FrameTimeVector);  // the first is 0
  const int last = file.frames_with_groups() - 1;
  const auto acquired_ms = [&](int frame) {
    return read_acquisition_time_ms(file.attributes(frame)).value_or(NAN);
  };
  for (const double candidate_ms : {
           attributes.number(DCM_FrameTime).value_or(0),
           steps_ms.size() < 2 ? 0
                               : std::reduce(steps_ms.begin() + 1, steps_ms.end()) / (steps_ms.size() - 1),
           last < 1 ? 0 : (acquired_ms(last) - acquired_ms(0)) / last,
           1000 / attributes.number(DCM_CineRate).value_or(0),
           1000 / attributes.number(DCM_RecommendedDisplayFrameRate).value_or(0),
       }) {
    if (candidate_ms > 0 && std::isfinite(candidate_ms)) return candidate_ms;
  }
  return std::nullopt;
}

}  // namespace

PixelLayout read_layout(const File& file) {
  const std::filesystem::path& path = file.path();
  if (!file.has_pixels())
    fail_in(path, "is DICOM without pixel data, or truncated; pass an image, or copy it again");
  const DataSet attributes = file.attributes();
  PixelLayout layout;
  Raster& raster = layout.raster;
  const std::string photometric = attributes.text(DCM_PhotometricInterpretation);
  raster.matrix = checked_matrix(path, integer(attributes, DCM_Columns, 0), integer(attributes, DCM_Rows, 0));
  raster.bits = integer(attributes, DCM_BitsAllocated, 0);
  raster.kind =
      integer(attributes, DCM_PixelRepresentation, 0) == 1 ? SampleKind::kSigned : SampleKind::kUnsigned;
  raster.channels = integer(attributes, DCM_SamplesPerPixel, 1);
  // JPEG 2000 undoes its own colour transforms, YBR_RCT and YBR_ICT.
  raster.rgb =
      raster.channels == 3 && !photometric.starts_with("YBR_FULL") && !photometric.starts_with("YBR_PARTIAL");
  raster.planar = integer(attributes, DCM_PlanarConfiguration, 0) == 1;
  const bool has_palette = photometric == "PALETTE COLOR";
  if (has_palette) raster.palette = read_palette(attributes);
  if ((raster.bits != 8 && raster.bits != 16 && raster.bits != 32) || raster.channels > 3 ||
      !raster.is_supported() || (has_palette && raster.palette.empty())) {
    fail_in(path, "has unsupported pixels ({:?}, {} samples of {} bits); export it in 8 or 16 bits of grey",
            photometric.substr(0, 16), raster.channels, raster.bits);
  }
  layout.bits_stored = integer(attributes, DCM_BitsStored, raster.bits);
  layout.low_bit = std::max(0, integer(attributes, DCM_HighBit, 0) + 1 - layout.bits_stored);
  if (layout.bits_stored < 1 || layout.low_bit + layout.bits_stored > raster.bits) {
    fail_as_damaged(path, "its stored bits lie outside those allocated");
  }
  layout.frames = std::max(1, integer(attributes, DCM_NumberOfFrames, 1));
  return layout;
}

std::optional<std::array<float, 2>> read_padding(const DataSet& attributes, const PixelLayout& layout) {
  const std::vector<std::uint16_t> value = attributes.words(DCM_PixelPaddingValue);
  if (value.empty()) return std::nullopt;
  const float first = as_pixel(value[0], layout);
  const float last = as_pixel(integer(attributes, DCM_PixelPaddingRangeLimit, value[0]), layout);
  return {{std::min(first, last), std::max(first, last)}};
}

DetectorHeader read_header(const File& file, const PixelLayout& layout) {
  const DataSet attributes = file.attributes();
  const PixelCoding coding = read_coding(attributes, layout);
  DetectorHeader header;
  header.first = {file.path(), "", layout.raster.matrix, coding};
  header.floats = layout.raster.needs_floats() || coding.rescales();
  header.detector = {.full_scale = coding.highest,
                     .shown_inverted = shows_low_as_white(attributes) != coding.falls_with_dose,
                     .pixel_spacing_mm = read_spacing_mm(attributes),
                     .frame_time_ms = read_frame_time_ms(file),
                     .once_lossy = attributes.text(DCM_LossyImageCompression) == "01",
                     .is_mr = attributes.text(DCM_Modality) == "MR",
                     .meaning = read_meaning(attributes),
                     .window = read_window(attributes)};
  const double thickness_mm = attributes.number(DCM_SliceThickness).value_or(0);
  if (thickness_mm > 0 && thickness_mm < kMaxDistanceMm) header.detector.slice_thickness_mm = thickness_mm;
  header.study = read_study(attributes);
  header.series_uid = attributes.text(DCM_SeriesInstanceUID);
  header.instance_number = integer(attributes, DCM_InstanceNumber, 0);
  header.finished_modality = finished_modality_of(attributes);
  return header;
}

SliceGeometry read_geometry(const DataSet& attributes, const DetectorHeader& header) {
  const auto as_floats = [](const Millimetres& mm) {
    return std::array<float, 3>{static_cast<float>(mm.x), static_cast<float>(mm.y), static_cast<float>(mm.z)};
  };
  Millimetres along_row{1, 0, 0};
  Millimetres along_column{0, 1, 0};
  if (const std::vector<double> cosines = attributes.numbers(DCM_ImageOrientationPatient);
      cosines.size() == 6) {
    const Millimetres row{cosines[0], cosines[1], cosines[2]};
    const Millimetres column{cosines[3], cosines[4], cosines[5]};
    const auto is_unit = [](const Millimetres& vector) { return std::abs(length(vector) - 1) < 0.1; };
    if (is_unit(row) && is_unit(column) && is_unit(cross(row, column))) {
      along_row = row;
      along_column = column;
    }
  }
  SliceGeometry geometry{.read_direction = as_floats(along_row),
                         .phase_direction = as_floats(along_column),
                         .slice_direction = as_floats(cross(along_row, along_column))};
  const std::vector<double> corner_mm = attributes.numbers(DCM_ImagePositionPatient);
  if (corner_mm.size() != 3) return geometry;

  // DICOM places the first pixel; our position is that of pixel N/2, rounded down.
  const auto [x_mm, y_mm] = header.detector.pixel_spacing_mm;
  const int centre_x = header.first.matrix.width / 2;
  const int centre_y = header.first.matrix.height / 2;
  const Millimetres centre = Millimetres{corner_mm[0], corner_mm[1], corner_mm[2]} +
                             along_row * (centre_x * (x_mm > 0 ? x_mm : 1.0)) +
                             along_column * (centre_y * (y_mm > 0 ? y_mm : 1.0));
  if (length(centre) < kMaxDistanceMm) geometry.position_mm = as_floats(centre);
  return geometry;
}

std::vector<double> read_angles_deg(const File& file, int frames, bool are_primary) {
  const std::vector<double> increments_deg = file.attributes().numbers(
      are_primary ? DCM_PositionerPrimaryAngleIncrement : DCM_PositionerSecondaryAngleIncrement);
  Tag tag = are_primary ? DCM_PositionerPrimaryAngle : DCM_PositionerSecondaryAngle;
  std::vector<double> angles_deg(frames, file.attributes().number(tag).value_or(NAN));
  for (int frame = 0; frame < frames; ++frame) {
    if (frame < file.frames_with_groups())
      angles_deg[frame] = file.attributes(frame).number(tag).value_or(NAN);
    // One increment is the change from frame to frame. Several are each frame's offset from the stated angle.
    if (increments_deg.size() == 1) angles_deg[frame] += frame * increments_deg[0];
    if (increments_deg.size() > 1)
      angles_deg[frame] += frame < std::ssize(increments_deg) ? increments_deg[frame] : NAN;
  }
  return angles_deg;
}

std::set<double> read_held_frames(const DataSet& attributes) {
  std::istringstream words(attributes.text(DCM_FrameOfInterestDescription));
  std::set<double> held;
  for (const double number : attributes.numbers(DCM_FrameNumbersOfInterest)) {
    if (std::string word; std::getline(words, word, '\\') && word == "HELD") held.insert(number);
  }
  return held;
}

std::string plane_of(const DataSet& attributes) {
  const std::string words = attributes.text(DCM_ImageType) + attributes.text(DCM_PlaneIdentification);
  if (words.find("PLANE A") != std::string::npos) return "BIPLANE A";
  return words.find("PLANE B") != std::string::npos ? "BIPLANE B" : "SINGLE PLANE";
}

std::string finished_modality_of(const DataSet& attributes) {
  const std::string modality = attributes.text(DCM_Modality);
  return modality == "MR" || modality == "US" || modality == "PT" || modality == "NM" ? modality : "";
}

std::optional<double> read_acquisition_time_ms(const DataSet& attributes) {
  constexpr std::size_t kDateDigits = 8;
  for (Tag tag : {DCM_FrameAcquisitionDateTime, DCM_FrameReferenceDateTime, DCM_AcquisitionDateTime,
                  DCM_AcquisitionTime}) {
    std::string text = attributes.text(tag);
    if (tag != DCM_AcquisitionTime) text.erase(0, kDateDigits);
    if (const std::optional<double> ms = parse_time_of_day_ms(text)) return ms;
  }
  return std::nullopt;
}

}  // namespace tactus::io::dicom
