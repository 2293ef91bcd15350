#include "io/formats/dicom/modules.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>
#include <ctime>

#include "io/formats/dicom/derived_attributes.hpp"
#include "io/formats/dicom/image_attributes.hpp"
#include "io/formats/dicom/mr/quantity_attributes.hpp"
#include "io/formats/dicom/study_attributes.hpp"
#include "io/formats/dicom/xa/carm_positions.hpp"
#include "io/series_description.hpp"
#include "io/system/little_endian.hpp"
#include "io/text/text.hpp"
#include "io/time/calendar.hpp"

namespace tactus::io::dicom {
namespace {

Attributes operator+(Attributes first, const Attributes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Attributes common_attributes(int columns, int rows) {
  const std::tm now = fmt::localtime(std::time(nullptr));
  return {{DCM_ContentDate, fmt::format("{:%Y%m%d}", now)},
          {DCM_ContentTime, fmt::format("{:%H%M%S}", now)},
          {DCM_Manufacturer, "Tactus"},
          {DCM_ManufacturerModelName, "Tactus"},
          {DCM_SoftwareVersions, TACTUS_VERSION},
          {DCM_SeriesInstanceUID, new_uid()},
          {DCM_SeriesNumber, {1}},
          {DCM_SamplesPerPixel, {1}},
          {DCM_PhotometricInterpretation, "MONOCHROME2"},
          {DCM_Rows, {static_cast<double>(rows)}},
          {DCM_Columns, {static_cast<double>(columns)}},
          {DCM_BitsAllocated, {16}},
          {DCM_BitsStored, {16}},
          {DCM_HighBit, {15}}};
}

/// Starts `image` from the input's attributes. Their study is in their own character set.
Study begin_from(const Study& study, DcmDataset& image) {
  decode(study.dicom_attributes, image);
  mend(image);
  if (study.dicom_attributes.empty()) return study;
  Study own = read_study({{&image}});
  own.dicom_attributes = study.dicom_attributes;
  return own;
}

Attributes rescale(const Movie& movie) {
  const bool is_attenuation = movie.shape.derivation.meaning.values == PixelValues::kAttenuation;
  return {{DCM_RescaleIntercept, {movie.intercept}},
          {DCM_RescaleSlope, {movie.slope}},
          {DCM_RescaleType, is_attenuation ? kLineIntegralType : "US"}};
}

/// DICOM's linear window is made for whole numbers: it spans width − 1, about centre − 0.5. So it is never
/// narrower than 1, and smaller values need the exact function.
Attributes window(const Window& chosen) {
  const Window shown = chosen.empty() ? Window{0, 1} : chosen;
  if (shown.width() < 256) {
    return {{DCM_WindowCenter, {shown.center()}},
            {DCM_WindowWidth, {shown.width()}},
            {DCM_VOILUTFunction, "LINEAR_EXACT"}};
  }
  return {{DCM_WindowCenter, {shown.center() + 0.5}}, {DCM_WindowWidth, {shown.width() + 1}}};
}

/// DICOM gives the spacing between rows first.
Attribute spacing(Tag tag, std::array<float, 2> spacing_mm) {
  return {tag, fmt::format("{}\\{}", spacing_mm[1], spacing_mm[0])};
}

/// Uses fewer digits if that keeps the list within the 64 KiB of an ordinary value. The times are rounded,
/// not their differences, so that errors do not add up. DCMTK writes a longer value as UN, as PS3.5 6.2.2
/// provides.
std::string frame_time_vector(const std::vector<double>& intervals_ms, double usual_ms) {
  constexpr std::size_t kMostValueBytes = UINT16_MAX - 1;
  std::string exact = fmt::format("0\\{:.7g}", fmt::join(intervals_ms, "\\"));
  if (exact.size() <= kMostValueBytes) return exact;
  for (const double step_ms : {0.01, 0.1, 1.0}) {
    if (step_ms > usual_ms / 4) break;
    std::string rounded = "0";
    double time_ms = 0;
    for (const double interval_ms : intervals_ms) {
      const double steps = std::round((time_ms + interval_ms) / step_ms) - std::round(time_ms / step_ms);
      rounded += fmt::format("\\{:.9g}", steps * step_ms);
      time_ms += interval_ms;
    }
    if (rounded.size() <= kMostValueBytes) return rounded;
  }
  return exact;
}

/// States one frame time, or each frame's own if they differ, as after dropped frames.
Attributes frame_increments(const Movie& movie) {
  constexpr double kUsualFrameTimeMs = 40;  // DICOM requires a frame time.
  const double usual_ms = movie.times.usual_interval_ms().value_or(kUsualFrameTimeMs);
  if (movie.series.size() == 1) {
    std::vector<double> intervals_ms = movie.times.intervals_ms(*movie.series.begin(), usual_ms);
    intervals_ms.pop_back();
    const auto differs = [&](double ms) { return std::abs(ms - usual_ms) > 0.01 * usual_ms; };
    if (std::ranges::any_of(intervals_ms, differs)) {
      return {{DCM_FrameTimeVector, frame_time_vector(intervals_ms, usual_ms)},
              {DCM_FrameIncrementPointer, "(0018,1065)"}};
    }
  }
  return {{DCM_FrameTime, {usual_ms}}, {DCM_FrameIncrementPointer, "(0018,1063)"}};
}

/// Held frames join the input's frames of interest.
Attributes held_frames(const DataSet& source, const Movie& movie) {
  // The descriptions of so many still fit into a value.
  constexpr std::size_t kMostFramesOfInterest = 10'000;
  std::vector<double> numbers = source.numbers(DCM_FrameNumbersOfInterest);
  std::string words = source.text(DCM_FrameOfInterestDescription);
  std::string types = source.text(DCM_FrameOfInterestType);
  const std::set<double> known = read_held_frames(source);
  for (const double number : movie.held_frames) {
    if (known.contains(number)) continue;
    if (numbers.size() == kMostFramesOfInterest || number > UINT16_MAX) break;
    while (std::ranges::count(words, '\\') < std::ssize(numbers)) words += '\\';
    words += "HELD";
    types += types.empty() ? "" : "\\HELD";
    numbers.push_back(number);
  }
  if (movie.held_frames.empty() || numbers.empty()) return {};
  return Attributes{{DCM_FrameNumbersOfInterest, numbers}, {DCM_FrameOfInterestDescription, words}} +
         (types.empty() ? Attributes{} : Attributes{{DCM_FrameOfInterestType, types}});
}

void put_angiography(DcmItem& image, const Movie& movie) {
  const DataSet source{{&image}};
  const PixelMeaning& meaning = movie.shape.derivation.meaning;
  const std::string plane = plane_of(source);
  std::string type = source.text(DCM_ImageType);
  type =
      "DERIVED\\PRIMARY\\" + (type.find(plane) == std::string::npos ? plane : type.substr(type.find(plane)));
  keep_run(image, movie);
  put_carm_positions(image, movie.positions);
  if (meaning.is_subtracted) {
    if (type.find("SUBTRACTION") == std::string::npos) type += "\\SUBTRACTION";
    put(image, {coded(DCM_DerivationCodeSequence, kSubtractionCode, "DCM", "Pixel by pixel subtraction")});
  }
  put(image, Attributes{{DCM_ImageType, type},
                        {DCM_Modality, "XA"},
                        {DCM_PixelIntensityRelationship,
                         std::array{"LIN", "LOG", "DISP"}[static_cast<int>(meaning.values)]}} +
                 held_frames(source, movie) + frame_increments(movie) + window(movie.window));
  if (movie.shape.kind != ImageKind::kDisplay) put(image, rescale(movie));
  // A Pixel Spacing that stands alone may be calibrated, and then says nothing of the detector.
  if (movie.shape.has_spacing() && !image.tagExists(DCM_PixelSpacing) &&
      !image.tagExistsWithValue(DCM_PixelSpacingCalibrationType)) {
    put_missing(image, {spacing(DCM_ImagerPixelSpacing, movie.shape.pixel_spacing_mm),
                        spacing(DCM_PixelSpacing, movie.shape.pixel_spacing_mm)});
  }
  if (image.tagExists(DCM_PixelSpacing)) image.findAndDeleteElement(DCM_PixelAspectRatio);
  put_missing(image, {{DCM_KVP},
                      {DCM_Exposure},
                      {DCM_RadiationSetting, "SC"},
                      {DCM_PositionerMotion},
                      {DCM_PositionerPrimaryAngle},
                      {DCM_PositionerSecondaryAngle}});
}

/// Enhanced MR requires a geometry, also where the source has none.
std::array<float, 2> mr_spacing_mm(const Movie& movie) {
  return movie.shape.has_spacing() ? movie.shape.pixel_spacing_mm : std::array{1.0F, 1.0F};
}

/// These attributes are stated for the whole image and again for its frames. The image is DERIVED, since an
/// ORIGINAL one has to describe a pulse sequence that raw files do not.
Attributes mr_description(const Movie& movie, Tag type) {
  const PixelTerms terms = pixel_terms(movie.shape.kind);
  return {{type, fmt::format(R"(DERIVED\PRIMARY\{}\{})", terms.flavor, terms.derived_contrast)},
          {DCM_PixelPresentation, "MONOCHROME"},
          {DCM_VolumetricProperties, "VOLUME"},
          {DCM_VolumeBasedCalculationTechnique, "NONE"},
          {DCM_ComplexImageComponent, terms.component},
          {DCM_AcquisitionContrast, terms.acquisition_contrast}};
}

void put_mr(DcmItem& image, const Movie& movie) {
  keep_study(image);
  std::string side;
  for (Tag tag : {DCM_ImageLaterality, DCM_Laterality}) {
    if (side.empty()) side = DataSet{{&image}}.text(tag);
    image.findAndDeleteElement(tag);
  }
  put_missing(image, {{DCM_BurnedInAnnotation, "NO"}});
  const std::string organization = new_uid();
  const auto dimension = [&](Tag index) {
    return nested(DCM_DimensionIndexSequence,
                  {{DCM_DimensionOrganizationUID, organization},
                   {DCM_DimensionIndexPointer, index.toString()},
                   {DCM_FunctionalGroupPointer, DCM_FrameContentSequence.toString()}});
  };
  const float thickness_mm = movie.scan.field_of_view_mm[2];
  Attributes measures{spacing(DCM_PixelSpacing, mr_spacing_mm(movie)),
                      {DCM_SliceThickness, {thickness_mm > 0 ? thickness_mm : 1}}};
  if (movie.slice_spacing_mm)
    measures.emplace_back(DCM_SpacingBetweenSlices, fmt::format("{:.6g}", *movie.slice_spacing_mm));
  Attributes shared{
      nested(DCM_PixelMeasuresSequence, measures),
      nested(DCM_FrameAnatomySequence, {{DCM_FrameLaterality, side.empty() ? "U" : side},
                                        coded(DCM_AnatomicRegionSequence, "38266002", "SCT", "Entire body")}),
      nested(DCM_PixelValueTransformationSequence, rescale(movie)),
      nested(DCM_FrameVOILUTSequence, window(movie.window)),
      nested(DCM_MRImageFrameTypeSequence, mr_description(movie, DCM_FrameType))};
  if (const Quantity* quantity = quantity_of(movie.shape.kind)) {
    shared.push_back(real_world_mapping(*quantity, movie.slope, movie.intercept));
    put(image, {{DCM_PixelPaddingValue, {0.0}}});
  }
  put(image, mr_description(movie, DCM_ImageType) +
                 Attributes{{DCM_Modality, "MR"},
                            {DCM_DeviceSerialNumber, "0"},
                            {DCM_PositionReferenceIndicator},
                            {DCM_AcquisitionContextSequence},
                            {DCM_ContentQualification, "RESEARCH"},
                            {DCM_ApplicableSafetyStandardAgency, "IEC"},
                            {DCM_PresentationLUTShape, "IDENTITY"},
                            nested(DCM_DimensionOrganizationSequence,
                                   {{DCM_DimensionOrganizationUID, organization}}),
                            dimension(DCM_StackID),
                            dimension(DCM_InStackPositionNumber),
                            dimension(DCM_TemporalPositionIndex),
                            nested(DCM_SharedFunctionalGroupsSequence, shared)});
}

/// Encodes the image as a new instance.
std::string encode_file(std::string_view class_uid, DcmItem& image) {
  const std::string instance_uid = new_uid();
  put(image, {{DCM_SOPClassUID, class_uid}, {DCM_SOPInstanceUID, instance_uid}});
  DcmMetaInfo meta;
  put(meta, {{DCM_FileMetaInformationVersion, "00\\01"},
             {DCM_MediaStorageSOPClassUID, class_uid},
             {DCM_MediaStorageSOPInstanceUID, instance_uid},
             {DCM_TransferSyntaxUID, UID_LittleEndianExplicitTransferSyntax},
             {DCM_ImplementationClassUID, kTactusUid}});
  meta.computeGroupLengthAndPadding(EGL_withGL, EPD_noChange, EXS_LittleEndianExplicit);
  return encode(meta) + encode(image);
}

}  // namespace

double start_ms(const Study& study, const FrameLabel& label) {
  std::optional<double> day_ms = parse_date_ms(study.series_date);
  if (!day_ms) day_ms = parse_date_ms(study.date);
  if (!day_ms) day_ms = parse_date_ms(fmt::format("{:%Y%m%d}", fmt::localtime(std::time(nullptr))));
  if (label.time_of_day_ms) return *day_ms + *label.time_of_day_ms - label.time_ms.value_or(0);
  const std::optional<double> series_ms = parse_time_of_day_ms(study.series_time);
  return *day_ms + series_ms.value_or(parse_time_of_day_ms(study.time).value_or(0));
}

std::string encode_start(const Movie& movie) {
  DcmDataset image;
  ScanDescription scan = movie.scan;
  scan.study = begin_from(movie.scan.study, image);
  movie.is_mr() ? put_mr(image, movie) : put_angiography(image, movie);
  put(image, study_attributes(scan.study, movie.is_mr()) +
                 common_attributes(movie.shape.width, movie.shape.height) +
                 Attributes{{DCM_InstanceNumber, {1}},
                            {DCM_SeriesDescription, series_description(scan)},
                            {DCM_NumberOfFrames, std::to_string(movie.source_frames.size())},
                            {DCM_PixelRepresentation, "0"}});
  if (scan.detector && scan.detector->once_lossy) put(image, {{DCM_LossyImageCompression, "01"}});
  put_missing(image, {{DCM_LossyImageCompression, "00"}});
  return encode_file(movie.is_mr() ? UID_EnhancedMRImageStorage : UID_XRayAngiographicImageStorage, image);
}

std::string encode_pixel_header(std::uint32_t bytes) {
  return std::string("\xE0\x7F\x10\0OW\0\0", 8) + little_endian(bytes, 4);
}

std::string encode_frame_groups(const Movie& movie, const FrameLabel& label, const IndexedFrame& frame) {
  const double stack = frame.stack;
  const double slice = frame.position;
  const double time = frame.time;

  // DICOM places the first pixel; our position is that of pixel N/2, rounded down.
  const std::array<float, 3>& along_row = label.geometry.read_direction;
  const std::array<float, 3>& along_column = label.geometry.phase_direction;
  const int center_x = movie.shape.width / 2;
  const int center_y = movie.shape.height / 2;
  const std::array<float, 2> spacing_mm = mr_spacing_mm(movie);
  const auto corner_mm = [&](int axis) -> double {
    return label.geometry.position_mm[axis] - center_x * spacing_mm[0] * along_row[axis] -
           center_y * spacing_mm[1] * along_column[axis];
  };
  Attributes content{{DCM_StackID, fmt::format("{}", stack)},
                     {DCM_InStackPositionNumber, {slice}},
                     {DCM_TemporalPositionIndex, {time}},
                     {DCM_DimensionIndexValues, {stack, slice, time}}};
  if (movie.times.are_known()) {
    const std::string began = format_date_time(movie.start_ms + *label.time_ms);
    content =
        content + Attributes{{DCM_FrameAcquisitionDateTime, began}, {DCM_FrameReferenceDateTime, began}};
  }
  Attributes groups{
      nested(DCM_FrameContentSequence, content),
      nested(DCM_PlanePositionSequence,
             {{DCM_ImagePositionPatient, {corner_mm(0), corner_mm(1), corner_mm(2)}}}),
      nested(DCM_PlaneOrientationSequence, {{DCM_ImageOrientationPatient,
                                             {along_row[0], along_row[1], along_row[2], along_column[0],
                                              along_column[1], along_column[2]}}})};
  // All frames have the same groups, and a scanner's delay of 0 cannot be told from none.
  if (movie.has_triggers)
    groups.push_back(nested(DCM_CardiacSynchronizationSequence,
                            {{DCM_NominalCardiacTriggerDelayTime, {label.trigger_ms.value_or(0)}}}));
  DcmItem item;
  put(item, groups);
  return encode(item);
}

void put_series(DcmDataset& image, const CtSeries& series) {
  const auto& [i, j, k] = series.grid.steps;
  const Millimetres along_row = i * (1 / length(i));
  const Millimetres along_column = j * (1 / length(j));
  // The coordinates are those of the views' geometry, which need not be the scanner's.
  Study study = begin_from(series.study, image);
  study.frame_of_reference_uid.clear();
  keep_study(image);
  put(image, study_attributes(study, true) + common_attributes(series.grid.size[0], series.grid.size[1]) +
                 window(series.window) +
                 Attributes{{DCM_ImageType, R"(DERIVED\PRIMARY\AXIAL)"},  // an ORIGINAL image has to be in HU
                            {DCM_Modality, "CT"},
                            {DCM_SeriesDescription, series.description},
                            {DCM_PositionReferenceIndicator},
                            {DCM_KVP},
                            {DCM_AcquisitionNumber},
                            {DCM_ImageOrientationPatient,
                             {along_row.x, along_row.y, along_row.z, along_column.x, along_column.y,
                              along_column.z}},
                            {DCM_PixelSpacing, {length(j), length(i)}},
                            {DCM_SliceThickness, {std::abs(dot(k, cross(along_row, along_column)))}},
                            {DCM_PixelRepresentation, {1}},
                            {DCM_RescaleIntercept, {series.intercept}},
                            {DCM_RescaleSlope, {series.slope}},
                            {DCM_RescaleType, series.units.empty() ? "US" : series.units}});
}

std::string encode_slice_start(DcmItem& image, const VoxelGrid& grid, int k) {
  const Millimetres corner = grid.origin + grid.steps[2] * k;
  const Millimetres normal = cross(grid.steps[0], grid.steps[1]);
  put(image, {{DCM_InstanceNumber, {k + 1.0}},
              {DCM_ImagePositionPatient, {corner.x, corner.y, corner.z}},
              {DCM_SliceLocation, {dot(corner, normal) / length(normal)}}});
  return encode_file(UID_CTImageStorage, image);
}

}  // namespace tactus::io::dicom
