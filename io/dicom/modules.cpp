#include "io/dicom/modules.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <iterator>

#include "io/dicom/study_attributes.hpp"
#include "io/series_description.hpp"
#include "io/time/calendar.hpp"

namespace tactus::io::dicom {
namespace {

constexpr std::string_view kXrayAngiographicImage = "1.2.840.10008.5.1.4.1.1.12.1";
constexpr std::string_view kEnhancedMrImage = "1.2.840.10008.5.1.4.1.1.4.1";
constexpr std::string_view kCtImage = "1.2.840.10008.5.1.4.1.1.2";
constexpr std::string_view kExplicitLittleEndian = "1.2.840.10008.1.2.1";

Attributes operator+(Attributes first, const Attributes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Attributes common_attributes(int columns, int rows) {
  const std::tm now = fmt::localtime(std::time(nullptr));
  return {{kContentDate, fmt::format("{:%Y%m%d}", now)},
          {kContentTime, fmt::format("{:%H%M%S}", now)},
          {kManufacturer, "Tactus"},
          {kModelName, "Tactus"},
          {kSoftwareVersions, TACTUS_VERSION},
          {kSeriesUid, new_uid()},
          {kSeriesNumber, {1}},
          {kSamplesPerPixel, {1}},
          {kPhotometric, "MONOCHROME2"},
          {kRows, {static_cast<double>(rows)}},
          {kColumns, {static_cast<double>(columns)}},
          {kBitsAllocated, {16}},
          {kBitsStored, {16}},
          {kHighBit, {15}}};
}

Attributes movie_attributes(const Movie& movie) {
  const bool once_lossy = movie.scan.detector && movie.scan.detector->once_lossy;
  return common_attributes(movie.shape.width, movie.shape.height) +
         Attributes{{kInstanceNumber, {1}},
                    {kSeriesDescription, series_description(movie.scan)},
                    {kNumberOfFrames, std::to_string(movie.frames)},
                    {kPixelRepresentation, {0.0}},
                    {kLossyCompression, once_lossy ? "01" : "00"}};
}

Attributes rescale(const Movie& movie) {
  return {{kRescaleIntercept, {movie.intercept}}, {kRescaleSlope, {movie.slope}}, {kRescaleType, "US"}};
}

/// DICOM's linear window is made for whole numbers: it spans width − 1, about centre − 0.5. So it is never
/// narrower than 1, and smaller values need the exact function.
Attributes window(const Window& chosen) {
  const Window shown = chosen.empty() ? Window{0, 1} : chosen;
  if (shown.width() < 256) {
    return {{kWindowCenter, {shown.center()}},
            {kWindowWidth, {shown.width()}},
            {kVoiLutFunction, "LINEAR_EXACT"}};
  }
  return {{kWindowCenter, {shown.center() + 0.5}}, {kWindowWidth, {shown.width() + 1}}};
}

/// Between rows first.
Attribute spacing(Tag tag, std::array<float, 2> spacing_mm) { return {tag, {spacing_mm[1], spacing_mm[0]}}; }

/// One frame time, or each frame's own if they differ, as after dropped frames.
Attributes frame_increments(const Movie& movie) {
  constexpr double kUsualFrameTimeMs = 40;  // one is required
  constexpr std::size_t kMostValueBytes = UINT16_MAX - 1;
  const double usual_ms = movie.times.usual_interval_ms().value_or(kUsualFrameTimeMs);
  if (movie.series.size() == 1) {
    std::vector<double> intervals_ms = movie.times.intervals_ms(*movie.series.begin(), usual_ms);
    intervals_ms.pop_back();
    const std::string vector = fmt::format("0\\{:.7g}", fmt::join(intervals_ms, "\\"));
    const auto differs = [&](double ms) { return std::abs(ms - usual_ms) > 0.01 * usual_ms; };
    if (vector.size() <= kMostValueBytes && std::ranges::any_of(intervals_ms, differs))
      return {{kFrameTimeVector, vector}, {kFrameIncrementPointer, kFrameTimeVector}};
  }
  return {{kFrameTime, {usual_ms}}, {kFrameIncrementPointer, kFrameTime}};
}

Attributes angiography_attributes(const Movie& movie) {
  Attributes attributes{{kImageType, R"(DERIVED\PRIMARY\SINGLE PLANE)"},
                        {kModality, "XA"},
                        {kPatientOrientation},
                        {kLaterality},
                        {kKvp},
                        {kExposure},
                        {kRadiationSetting, "SC"},
                        {kPositionerMotion},
                        {kPositionerPrimaryAngle},
                        {kPositionerSecondaryAngle},
                        // Also for transmission, since the standard allows no rescale with LIN.
                        {kIntensityRelationship, "DISP"}};
  if (movie.shape.has_spacing()) {
    for (const Tag tag : {kImagerPixelSpacing, kPixelSpacing}) {
      attributes.push_back(spacing(tag, movie.shape.pixel_spacing_mm));
    }
  }
  if (movie.shape.kind != ImageKind::kDisplay) attributes = attributes + rescale(movie);
  return attributes + frame_increments(movie) + window(movie.window);
}

/// Enhanced MR requires a geometry, also where the source has none.
std::array<float, 2> mr_spacing_mm(const Movie& movie) {
  return movie.shape.has_spacing() ? movie.shape.pixel_spacing_mm : std::array{1.0F, 1.0F};
}

/// Stated for the whole image and again for its frames. DERIVED, since an ORIGINAL image has to describe a
/// pulse sequence that raw files do not.
Attributes mr_description(const Movie& movie, Tag type) {
  return {{type, R"(DERIVED\PRIMARY\REALTIME\NONE)"},
          {kPixelPresentation, "MONOCHROME"},
          {kVolumetricProperties, "VOLUME"},
          {kVolumeCalculation, "NONE"},
          {kComplexImageComponent, movie.shape.kind == ImageKind::kPhase ? "PHASE" : "MAGNITUDE"},
          {kAcquisitionContrast, "UNKNOWN"}};
}

Attributes mr_attributes(const Movie& movie) {
  const std::string organization = new_uid();
  const auto dimension = [&](Tag index) -> Attributes {
    return {{kDimensionOrganizationUid, organization},
            {kDimensionIndexPointer, index},
            {kFunctionalGroupPointer, kFrameContent}};
  };
  const float thickness_mm = movie.scan.field_of_view_mm[2];
  const Attributes whole_body{
      {kCodeValue, "38266002"}, {kCodingScheme, "SCT"}, {kCodeMeaning, "Entire body"}};
  const Attributes shared{
      nested(kPixelMeasures, {spacing(kPixelSpacing, mr_spacing_mm(movie)),
                              {kSliceThickness, {thickness_mm > 0 ? thickness_mm : 1}}}),
      nested(kFrameAnatomy, {{kFrameLaterality, "U"}, nested(kAnatomicRegion, whole_body)}),
      nested(kPixelValueTransformation, rescale(movie)), nested(kFrameVoiLut, window(movie.window)),
      nested(kMrImageFrameType, mr_description(movie, kFrameType))};
  return mr_description(movie, kImageType) +
         Attributes{{kModality, "MR"},
                    {kDeviceSerialNumber, "0"},
                    {kPositionReference},
                    {kAcquisitionContext},
                    {kContentQualification, "RESEARCH"},
                    {kSafetyStandardAgency, "IEC"},
                    {kBurnedInAnnotation, "NO"},
                    {kPresentationLutShape, "IDENTITY"},
                    nested(kDimensionOrganization, {{kDimensionOrganizationUid, organization}}),
                    sequence(kDimensionIndex, {dimension(kStackId), dimension(kInStackPosition),
                                               dimension(kTemporalPosition)}),
                    nested(kSharedGroups, shared)};
}

/// Where `key` stands, from 1, among the distinct values of one part of the keys.
template <class Part>
double ordinal(const std::set<SeriesKey>& keys, const SeriesKey& key, Part part) {
  std::set<decltype(part(key))> parts;
  for (const SeriesKey& other : keys) parts.insert(part(other));
  return 1 + std::distance(parts.begin(), parts.find(part(key)));
}

/// Of a new instance.
std::string encode_file(std::string_view class_uid, const Attributes& attributes) {
  constexpr std::size_t kPreambleBytes = 128;
  const std::string instance_uid = new_uid();
  const std::string meta = encode({{kMetaVersion, std::string_view("\0\1", 2)},
                                   {kMediaStorageClassUid, class_uid},
                                   {kMediaStorageInstanceUid, instance_uid},
                                   {kTransferSyntaxUid, kExplicitLittleEndian},
                                   {kImplementationClassUid, kTactusUid}});
  const Attributes identity{{kSopClassUid, class_uid}, {kSopInstanceUid, instance_uid}};
  return std::string(kPreambleBytes, '\0') + "DICM" +
         Attribute(kMetaLength, {static_cast<double>(meta.size())}).bytes + meta +
         encode(identity + attributes);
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
  const bool xray = !movie.is_mr();
  return encode_file(xray ? kXrayAngiographicImage : kEnhancedMrImage,
                     study_attributes(movie.scan.study, !xray) + movie_attributes(movie) +
                         (xray ? angiography_attributes(movie) : mr_attributes(movie)));
}

Attributes frame_groups(const Movie& movie, const FrameLabel& label, std::size_t time_index) {
  const double stack =
      ordinal(movie.series, label.series, [](SeriesKey key) { return std::pair(key.contrast, key.set); });
  const double slice = ordinal(movie.series, label.series, [](SeriesKey key) { return key.slice; });
  const auto time = static_cast<double>(time_index);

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
  Attributes content{{kStackId, fmt::format("{}", stack)},
                     {kInStackPosition, {slice}},
                     {kTemporalPosition, {time}},
                     {kDimensionIndexValues, {stack, slice, time}}};
  if (movie.times.are_known()) {
    const std::string began = format_date_time(movie.start_ms + *label.time_ms);
    content = content + Attributes{{kFrameAcquisitionDateTime, began}, {kFrameReferenceDateTime, began}};
  }
  Attributes groups{nested(kFrameContent, content),
                    nested(kPlanePosition, {{kImagePosition, {corner_mm(0), corner_mm(1), corner_mm(2)}}}),
                    nested(kPlaneOrientation, {{kImageOrientation,
                                                {along_row[0], along_row[1], along_row[2], along_column[0],
                                                 along_column[1], along_column[2]}}})};
  // All frames have the same groups, and a scanner's delay of 0 cannot be told from none.
  if (movie.has_triggers)
    groups.push_back(
        nested(kCardiacSynchronization, {{kNominalTriggerDelay, {label.trigger_ms.value_or(0)}}}));
  return groups;
}

Attributes series_attributes(const CtSeries& series) {
  const auto& [i, j, k] = series.grid.steps;
  const Millimetres along_row = i * (1 / length(i));
  const Millimetres along_column = j * (1 / length(j));
  // The coordinates are those of the views' geometry, which need not be the scanner's.
  Study study = series.study;
  study.frame_of_reference_uid.clear();
  return study_attributes(study, true) + common_attributes(series.grid.size[0], series.grid.size[1]) +
         window(series.window) +
         Attributes{{kImageType, R"(DERIVED\PRIMARY\AXIAL)"},  // an ORIGINAL image has to be in HU
                    {kModality, "CT"},
                    {kSeriesDescription, series.description},
                    {kLaterality},
                    {kPositionReference},
                    {kKvp},
                    {kAcquisitionNumber},
                    {kImageOrientation,
                     {along_row.x, along_row.y, along_row.z, along_column.x, along_column.y, along_column.z}},
                    {kPixelSpacing, {length(j), length(i)}},
                    {kSliceThickness, {std::abs(dot(k, cross(along_row, along_column)))}},
                    {kPixelRepresentation, {1}},
                    {kRescaleIntercept, {series.intercept}},
                    {kRescaleSlope, {series.slope}},
                    {kRescaleType, series.units.empty() ? "US" : series.units}};
}

std::string encode_slice_start(const Attributes& shared, const VoxelGrid& grid, int k) {
  const Millimetres corner = grid.origin + grid.steps[2] * k;
  const Millimetres normal = cross(grid.steps[0], grid.steps[1]);
  return encode_file(kCtImage, shared + Attributes{{kInstanceNumber, {k + 1.0}},
                                                   {kImagePosition, {corner.x, corner.y, corner.z}},
                                                   {kSliceLocation, {dot(corner, normal) / length(normal)}}});
}

}  // namespace tactus::io::dicom
