// Views from the XA Positioner Module, PS3.3 C.8.7.5, and from its functional groups in enhanced images.
#include <algorithm>
#include <cmath>
#include <map>

#include "io/carm/carm_view.hpp"
#include "io/detector/folder_listing.hpp"
#include "io/fail.hpp"
#include "io/formats/dicom/derived_attributes.hpp"
#include "io/formats/dicom/format.hpp"
#include "io/formats/dicom/image_attributes.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace dicom {
namespace {

namespace fs = std::filesystem;

struct Angles {
  double primary_deg;    ///< the detector's longitude, from the chest towards the patient's left
  double secondary_deg;  ///< its latitude, towards the head

  bool operator==(const Angles&) const = default;
};

/// The isocentre is one point of the patient only while the table stands still.
class TableWatch {
 public:
  /// Compares with the first frame that stated the table's position.
  bool has_moved(const DataSet& attributes) {
    constexpr double kJitterMm = 0.5;
    constexpr double kJitterDeg = 0.1;
    const auto differs = [&](std::initializer_list<DcmTagKey> tags, double jitter) {
      return std::any_of(tags.begin(), tags.end(), [&](Tag tag) {
        const std::optional<double> value = attributes.number(tag);
        return value && std::abs(*value - first_.try_emplace(tag, *value).first->second) > jitter;
      });
    };
    return differs({DCM_TableHeight, DCM_TableTopVerticalPosition, DCM_TableTopLongitudinalPosition,
                    DCM_TableTopLateralPosition, DCM_TableXPositionToIsocenter, DCM_TableYPositionToIsocenter,
                    DCM_TableZPositionToIsocenter},
                   kJitterMm) ||
           differs({DCM_TableHorizontalRotationAngle, DCM_TableHeadTiltAngle, DCM_TableCradleTiltAngle},
                   kJitterDeg);
  }

 private:
  std::map<DcmTagKey, double> first_;
};

/// The positions of the C-arm during the frames of one file.
class Positioner {
 public:
  Positioner(const fs::path& path, std::string_view orientation)
      : file_(path),
        frames_(read_layout(file_).frames),
        attributes_(file_.attributes()),
        orientation_(orientation) {
    if (frames_ > kMostFrames) refuse(fmt::format("has {} frames", frames_));
    // Mammography gives the same attributes other axes.
    if (const std::string type = attributes_.text(DCM_PositionerType);
        attributes_.text(DCM_Modality) == "MG" || (!type.empty() && type != "CARM")) {
      refuse("is not from a C-arm");
    }
    if (attributes_.text(DCM_TableMotion) == "DYNAMIC") refuse("has a table that moves");
    if (attributes_.number(DCM_DetectorPrimaryAngle).value_or(0) != 0 ||
        attributes_.number(DCM_DetectorSecondaryAngle).value_or(0) != 0) {
      refuse("has a detector that is tilted against the beam");
    }
    if (attributes_.text(DCM_DerivationDescription).find(kOffCentre) != std::string::npos)
      refuse(fmt::format("was {}", kOffCentre));
    primary_deg_ = checked_angles_deg(DCM_PositionerPrimaryAngle, DCM_PositionerPrimaryAngleIncrement);
    secondary_deg_ = checked_angles_deg(DCM_PositionerSecondaryAngle, DCM_PositionerSecondaryAngleIncrement);
    if (attributes_.text(DCM_PositionerMotion) == "DYNAMIC" && frames_ > 1 && file_.frames_with_groups() == 0)
      check_increments();
  }

  void append_views(std::vector<ViewGeometry>& views, TableWatch& table, Notes& notes) const {
    for (int frame = 0; frame < frames_; ++frame) {
      if (table.has_moved(file_.attributes(frame)))
        refuse(fmt::format("has a table that moved before frame {}", frame));
      views.push_back(view(frame, notes));
    }
    const Angles first = angles(0);
    const Angles last = angles(frames_ - 1);
    if (first != last) {
      notes.say(fmt::format(
          "the C-arm's primary and secondary angles go from {:.1f}, {:.1f} to {:.1f}, {:.1f} degrees",
          first.primary_deg, first.secondary_deg, last.primary_deg, last.secondary_deg));
    }
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    fail_in(file_.path(), "{}, so its views cannot be placed; give --geometry", cause);
  }

  [[noreturn]] void refuse_for_lack_of(Tag tag) const {
    refuse(fmt::format("has no valid {} ({:04X},{:04X})", DcmTag(tag).getTagName(), tag.getGroup(),
                       tag.getElement()));
  }

  std::vector<double> checked_angles_deg(Tag angle, Tag increment) const {
    const auto count = std::ssize(attributes_.numbers(increment));
    if (!attributes_.text(increment).empty() && count != 1 && count != frames_) refuse_for_lack_of(increment);
    std::vector<double> angles_deg = read_angles_deg(file_, frames_, angle == DCM_PositionerPrimaryAngle);
    if (!std::ranges::all_of(angles_deg, [](double deg) { return std::isfinite(deg); }))
      refuse_for_lack_of(angle);
    return angles_deg;
  }

  void check_increments() const {
    const std::vector<double> primary = attributes_.numbers(DCM_PositionerPrimaryAngleIncrement);
    const std::vector<double> secondary = attributes_.numbers(DCM_PositionerSecondaryAngleIncrement);
    if (primary.empty() && secondary.empty()) refuse_for_lack_of(DCM_PositionerPrimaryAngleIncrement);
    // A list of steps, taken for the offsets that it should be, would put nearly all views in one place.
    const auto ends_at_zero = [](const auto& list) { return list.empty() || list.back() == 0; };
    if (frames_ < 3 || (ends_at_zero(primary) && ends_at_zero(secondary))) return;
    for (int frame = 2; frame < frames_; ++frame) {
      if (angles(frame) != angles(1)) return;
    }
    refuse("has angle increments that repeat one value, where each has to be an offset from the first frame");
  }

  Angles angles(int frame) const { return {primary_deg_[frame], secondary_deg_[frame]}; }

  std::vector<double> lengths_mm(Tag tag, int frame) const {
    std::vector<double> values = file_.attributes(frame).numbers(tag);
    if (values.empty() ||
        std::any_of(values.begin(), values.end(), [](double mm) { return mm <= 0 || mm > kMaxDistanceMm; }))
      refuse_for_lack_of(tag);
    return values;
  }

  int orientation(int frame, Notes& notes) const {
    if (orientation_ == "upright") return 0;
    const DataSet own = file_.own_attributes(frame);
    const bool is_own = orientation_.empty() && own.find(DCM_PatientOrientation) != nullptr;
    const std::string letters =
        orientation_.empty() ? (is_own ? own : attributes_).text(DCM_PatientOrientation) : orientation_;
    // Letters that a whole run shares describe its first frame.
    const Angles at = angles(is_own ? frame : 0);
    const int stated = orientation_from_patient(letters, at.primary_deg, at.secondary_deg);
    if (stated < 0) {
      fail_in(file_.path(),
              "its Patient Orientation {}, so left and right are unknown; give --orientation upright if the "
              "views are seen from the detector with the head up, or letters such as R,F",
              letters.empty() ? "is missing"
                              : fmt::format("{:?} does not fit the C-arm's angles", letters.substr(0, 16)));
    }
    // Nothing else can bear this out, and some systems write the same letters at every angle.
    if (is_mirrored(stated))
      notes.say(
          "by their Patient Orientation, views are taken as mirrored, that is, as seen from the source");
    return stated;
  }

  ViewGeometry view(int frame, Notes& notes) const {
    const double to_detector_mm = lengths_mm(DCM_DistanceSourceToDetector, frame)[0];
    const double to_isocentre_mm = file_.attributes(frame).number(DCM_DistanceSourceToIsocenter)
                                       ? lengths_mm(DCM_DistanceSourceToIsocenter, frame)[0]
                                       : lengths_mm(DCM_DistanceSourceToPatient, frame)[0];
    if (to_isocentre_mm > to_detector_mm)
      refuse("has a Distance Source to Detector that ends before the isocentre");
    const std::vector<double> spacing_mm = lengths_mm(DCM_ImagerPixelSpacing, frame);  // rows first
    return CarmGeometry{primary_deg_[frame],
                        secondary_deg_[frame],
                        to_detector_mm,
                        to_isocentre_mm,
                        {spacing_mm.back(), spacing_mm.front()},
                        orientation(frame, notes)}
        .view();
  }

  File file_;
  int frames_;
  DataSet attributes_;
  std::string orientation_;
  std::vector<double> primary_deg_;
  std::vector<double> secondary_deg_;
};

}  // namespace
}  // namespace dicom

std::vector<ViewGeometry> read_carm_geometry(const std::filesystem::path& views,
                                             std::vector<std::string>& notes, std::string_view orientation) {
  std::error_code ignored;
  Notes of_frames;  // The frames' own source reports these.
  const std::vector<FrameFile> files =
      std::filesystem::is_directory(views, ignored)
          ? list_frame_files(views, of_frames)
          : std::vector<FrameFile>{{views, Exposure::kImage, picture_reader_for(InputFile(views))}};
  Notes said;
  dicom::TableWatch table;
  std::vector<ViewGeometry> geometry;
  for (const FrameFile& file : files) {
    if (file.exposure != Exposure::kImage) continue;
    if (file.open != open_dicom)
      fail_in(file.path, "is not DICOM, so it has no C-arm angles; give --geometry");
    dicom::Positioner(file.path, orientation).append_views(geometry, table, said);
  }
  if (geometry.empty()) fail_in(views, "holds only darks and flats; name the views");
  said.append_to(notes);
  return geometry;
}

}  // namespace tactus::io
