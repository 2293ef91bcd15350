#include "io/formats/dicom/derived_attributes.hpp"

#include <algorithm>
#include <cmath>

#include "io/formats/dicom/image_attributes.hpp"
#include "io/text/text.hpp"

namespace tactus::io::dicom {
namespace {

/// Each range has its first and last tag, as PS3.6 numbers them.
using Ranges = std::initializer_list<std::array<std::uint32_t, 2>>;

void remove(DcmItem& image, Ranges ranges, bool inside = true) {
  for (DcmElement* element : children_of(image)) {
    const std::uint32_t id = std::uint32_t{element->getGTag()} << 16 | element->getETag();
    const auto holds = [&](const auto& range) { return range[0] <= id && id <= range[1]; };
    if (std::ranges::any_of(ranges, holds) == inside) delete image.remove(element);
  }
}

/// Removes what is untrue of any new image.
void forget_instance(DcmItem& image) {
  remove(image, {{0x0008'0012, 0x0008'001B}, {0x0008'1115, 0x0008'1115}});  // its identity
  remove(image, {{0x0008'0021, 0x0008'0021}, {0x0008'0031, 0x0008'0031}});  // its series' start
  remove(image, {{0x0008'0064, 0x0008'0068}, {0x0008'9007, 0x0008'9237}});  // its kind
  remove(image,
         {{0x0008'1010, 0x0008'1010}, {0x0018'1000, 0x0018'1002}, {0x0018'1010, 0x0018'101B}});  // its maker
  remove(image,
         {{0x0018'1063, 0x0018'1063}, {0x0018'1065, 0x0018'1065}, {0x0020'9056, 0x0020'9536}});  // frames
  remove(image, {{0x0028'0002, 0x0028'0014}, {0x0028'0040, 0x0028'0200}});  // the pixels' layout and range
  remove(image,
         {{0x0028'1040, 0x0028'1080}, {0x0040'08EA, 0x0040'08EA}, {0x0040'9096, 0x0040'9225}});  // units
  remove(image, {{0x0028'1100, 0x0028'1300}, {0x0028'1400, 0x0028'2002}});                       // colours
  remove(image,
         {{0x0028'3000, 0x0028'3110}, {0x0028'7000, 0x0028'FFFF}, {0x2050'0000, 0x2050'FFFF}});  // tables
  remove(image, {{0x0088'0000, 0x0100'FFFF}, {0x4FFE'0000, 0x4FFE'FFFF}});  // icons and signatures
  remove(image, {{0x7F00'0000, 0xFFFF'FFFF}});
}

/// Enhanced images say some things by other attributes than plain ones do.
void translate(DcmItem& image) {
  const DataSet source{{&image}};
  const std::string side = source.text(DCM_FrameLaterality);
  // Laterality is not allowed beside a region of which the body has only one.
  const bool may_be_paired = (side == "L" || side == "R") && !image.tagExists(DCM_AnatomicRegionSequence);
  if (!side.empty()) put(image, {{may_be_paired ? DCM_Laterality : DCM_ImageLaterality, side}});
  for (const auto& [from, to] :
       {std::pair{DCM_DistanceSourceToIsocenter, DCM_DistanceSourceToPatient},
        {DCM_AcquiredImageAreaDoseProduct, DCM_ImageAndFluoroscopyAreaDoseProduct}}) {
    if (const std::optional<double> value = source.number(from)) put_missing(image, {{to, {*value}}});
  }
  for (const auto& [from, whole, thousandths] :
       {std::tuple{DCM_XRayTubeCurrentInmA, DCM_XRayTubeCurrent, DCM_XRayTubeCurrentInuA},
        {DCM_ExposureTimeInms, DCM_ExposureTime, DCM_ExposureTimeInuS},
        {DCM_ExposureInmAs, DCM_Exposure, DCM_ExposureInuAs}}) {
    if (const std::optional<double> value = source.number(from); value && std::abs(*value) < 1e6)
      put_missing(image, {{whole, {std::round(*value)}}, {thousandths, {std::round(1000 * *value)}}});
    image.findAndDeleteElement(from);
  }
  // The content's date is about to become today's.
  for (const auto& [date, time] :
       {std::pair{DCM_ContentDate, DCM_ContentTime}, {DCM_SeriesDate, DCM_SeriesTime}}) {
    if (!source.text(date).empty() && source.text(DCM_AcquisitionDateTime).empty())
      put_missing(image,
                  {{DCM_AcquisitionDate, source.text(date)}, {DCM_AcquisitionTime, source.text(time)}});
  }
}

/// Adds what DICOM requires beside the attributes that are there, since inputs often lack it.
void complete(DcmItem& image) {
  const DataSet source{{&image}};
  const auto has = [&](Tag tag) { return image.tagExistsWithValue(tag); };
  if (!has(DCM_BodyPartExamined) && !has(DCM_AnatomicRegionSequence) && !image.tagExists(DCM_ImageLaterality))
    put_missing(image, {{DCM_Laterality}});
  if (source.text(DCM_PatientIdentityRemoved) == "YES" && !has(DCM_DeidentificationMethodCodeSequence))
    put_missing(image, {{DCM_DeidentificationMethod, "As in the source image"}});
  if (has(DCM_PixelSpacingCalibrationType))
    put_missing(image, {{DCM_PixelSpacingCalibrationDescription, "As in the source image"}});
  if (source.text(DCM_PositionerMotion) == "DYNAMIC")
    put_missing(image, {{DCM_PositionerPrimaryAngleIncrement}, {DCM_PositionerSecondaryAngleIncrement}});
  if (image.tagExists(DCM_TableAngle)) put_missing(image, {{DCM_TableMotion}});
  for (const DataSet& mask : source.items(DCM_MaskSubtractionSequence)) {
    if (mask.text(DCM_MaskOperation) == "NONE") mask.layers[0]->findAndDeleteElement(DCM_MaskFrameNumbers);
  }
}

/// Returns the letters for the direction in the patient of a step through the frame.
std::string letters_along(PixelMap::Vector step, const std::vector<std::string_view>& orientation) {
  constexpr std::string_view kOpposites = "LRLAPAHFH";
  std::string letters(orientation[step[0] != 0 ? 0 : 1]);
  for (char& letter : letters) {
    if (const std::size_t at = kOpposites.find(letter); at != std::string::npos && step[0] + step[1] < 0)
      letter = kOpposites[at + 1];
  }
  return letters;
}

void follow_map(DcmItem& image, const PixelMap& map) {
  const DataSet source{{&image}};
  for (Tag tag : {DCM_ImagerPixelSpacing, DCM_PixelSpacing, DCM_NominalScannedPixelSpacing,
                  DCM_ImagePlanePixelSpacing, DCM_ObjectPixelSpacingInCenterOfBeam, DCM_PixelAspectRatio}) {
    const std::vector<double> mm = source.numbers(tag);  // between rows first
    const auto along = [&](PixelMap::Vector step) { return std::abs(step[0] * mm.back() + step[1] * mm[0]); };
    image.findAndDeleteElement(tag);
    if (tag == DCM_PixelAspectRatio && !mm.empty() && along(map.row_step) == along(map.column_step)) continue;
    if (!mm.empty() && along(map.row_step) > 0 && along(map.column_step) > 0)
      put(image, {{tag, {along(map.row_step), along(map.column_step)}}});
  }
  const std::string text = source.text(DCM_PatientOrientation);
  const std::vector<std::string_view> letters = split(text, "\\");
  put(image, {{DCM_PatientOrientation,
               letters.size() != 2 || !map.is_known()
                   ? ""
                   : letters_along(map.column_step, letters) + '\\' + letters_along(map.row_step, letters)}});
}

/// Lists keep the values of the frames that are left. A single increment is that from frame to frame.
void follow_frames(DcmItem& image, const std::vector<std::uint16_t>& frames) {
  for (Tag tag : {DCM_PositionerPrimaryAngleIncrement, DCM_PositionerSecondaryAngleIncrement,
                  DCM_TableVerticalIncrement, DCM_TableLateralIncrement, DCM_TableLongitudinalIncrement}) {
    const std::vector<double> all = DataSet{{&image}}.numbers(tag);
    std::vector<double> kept;
    for (const std::uint16_t frame : frames) {
      if (all.size() == 1 || frame < all.size())
        kept.push_back(all.size() == 1 ? frame * all[0] : all[frame]);
    }
    if (!all.empty()) put(image, {{tag, kept.size() == frames.size() ? kept : std::vector<double>{}}});
  }
  forget_frame_numbers(image);
}

void describe_derivation(DcmItem& image, const Movie& movie) {
  constexpr std::size_t kMostEarlierBytes = 900;
  const DataSet source{{&image}};
  const PixelMap& map = movie.shape.derivation.map;
  const PixelMap::Vector diagonal = map.along({movie.shape.width, movie.shape.height});
  // Binning may leave out a few pixels at the edge.
  const bool is_centred = std::max(std::abs(2 * map.corner[0] + diagonal[0] - movie.scan.matrix_x),
                                   std::abs(2 * map.corner[1] + diagonal[1] - movie.scan.matrix_y)) <
                          std::abs(map.column_step[0] + map.column_step[1]);
  std::string words = source.text(DCM_DerivationDescription);
  if (words.size() > kMostEarlierBytes) words = as_one_line(words, kMostEarlierBytes);
  words += words.empty() ? "Processed by Tactus" : "; Processed by Tactus";
  if (!is_centred) words.append(", ").append(kOffCentre);
  const PixelMeaning& meaning = movie.shape.derivation.meaning;
  if (meaning.has_assumed_decades) words.append(", ").append(kAssumedDecades);
  if (meaning.is_transmission && meaning.values != PixelValues::kDisplay)
    words.append(", ").append(kTransmission);
  put(image, {{DCM_DerivationDescription, words}});
  if (const std::string maker = source.text(DCM_Manufacturer); !maker.empty() && maker != "Tactus") {
    Attributes equipment{coded(DCM_PurposeOfReferenceCodeSequence, "109101", "DCM", "Acquisition Equipment")};
    for (Tag tag : {DCM_Manufacturer, DCM_ManufacturerModelName, DCM_StationName, DCM_DeviceSerialNumber,
                    DCM_SoftwareVersions}) {
      if (!source.text(tag).empty()) equipment.emplace_back(tag, source.text(tag));
    }
    put(image, {nested(DCM_ContributingEquipmentSequence, equipment)});
  }
}

}  // namespace

void forget_frame_numbers(DcmItem& image) {
  remove(image, {{0x0008'2142, 0x0008'2143}, {0x0018'2001, 0x0018'2006}});  // trims and vectors
  remove(image, {{0x0028'1090, 0x0028'1090}, {0x0028'6010, 0x0028'6FFF}});  // frame pointers and masks
  remove(image, {{0x5000'0000, 0x60FF'FFFF}});                              // curves and overlays
}

void keep_study(DcmItem& image) {
  translate(image);
  const Ranges kept{{0x0008'0051, 0x0008'0051},   // the accession's issuer
                    {0x0008'0080, 0x0008'0096},   // the institution
                    {0x0008'1030, 0x0008'1084},   // the procedure and its staff
                    {0x0008'1250, 0x0008'1250},   // the input's series
                    {0x0010'0000, 0x0012'FFFF},   // the patient and the trial
                    {0x0018'0015, 0x0018'0015},   // the body part
                    {0x0020'0060, 0x0020'0062},   // its side
                    {0x0028'0301, 0x0028'0303},   // burned-in annotation
                    {0x0028'2110, 0x0028'2114},   // lossy compression
                    {0x0032'0000, 0x0032'FFFF}};  // the request
  remove(image, kept, /*inside=*/false);
  remove(image, {{0x0011'0000, 0x0011'FFFF}});  // private
  complete(image);
}

void keep_run(DcmItem& image, const Movie& movie) {
  const auto& [meaning, map] = movie.shape.derivation;
  const bool has_all_frames = DataSet{{&image}}.number(DCM_NumberOfFrames) == movie.source_frames.size();
  const bool has_all_pixels = map == PixelMap{} && movie.shape.width == movie.scan.matrix_x &&
                              movie.shape.height == movie.scan.matrix_y;
  translate(image);
  describe_derivation(image, movie);
  follow_map(image, map);
  if (!has_all_frames) follow_frames(image, movie.source_frames);
  forget_instance(image);
  // A viewer must not subtract a second time, nor subtract what is no measurement.
  if (meaning.is_subtracted) remove(image, {{0x0028'1090, 0x0028'1090}, {0x0028'6100, 0x0028'6100}});
  if (meaning.values == PixelValues::kDisplay && image.tagExists(DCM_RecommendedViewingMode))
    put(image, {{DCM_RecommendedViewingMode, "NAT"}});
  if (!has_all_pixels) {
    remove(image, {{0x0018'1147, 0x0018'1149}, {0x0018'7030, 0x0018'7038}});  // the field of view
    remove(image, {{0x0018'1600, 0x0018'1720}, {0x0018'9430, 0x0018'9442}});  // shutters and collimators
    remove(image, {{0x0020'0032, 0x0020'0037}, {0x6000'0000, 0x60FF'FFFF}});  // the plane, and overlays
    image.findAndDeleteElement(DCM_MaskSubPixelShift, /*allOccurrences=*/true, /*searchIntoSub=*/true);
  }
  for (DcmElement* element : children_of(image)) {
    const std::uint16_t group = element->getGTag();
    // Nothing tells what a private attribute depends on. An overlay without data lay in the pixels' spare
    // bits.
    const bool is_lost_overlay =
        group >> 8 == 0x60 && group % 2 == 0 && !image.tagExists(DcmTagKey(group, 0x3000));
    if (is_lost_overlay || (group % 2 == 1 && !(has_all_pixels && has_all_frames)))
      delete image.remove(element);
  }
  complete(image);
}

}  // namespace tactus::io::dicom
