#include "io/formats/dicom/xa/carm_positions.hpp"

#include <algorithm>
#include <cmath>

#include "io/carm/carm_view.hpp"
#include "io/formats/dicom/derived_attributes.hpp"
#include "io/formats/dicom/image_attributes.hpp"
#include "io/text/text.hpp"

namespace tactus::io::dicom {
namespace {

/// Returns a Patient Position such as HFS. Enhanced images may tell it by the codes of CID 20 and 21 alone.
std::string patient_position(const DataSet& attributes) {
  if (const std::string stated = attributes.text(DCM_PatientPosition); !stated.empty()) return stated;
  std::string position = "HF";
  for (const DataSet& code : attributes.items(DCM_PatientGantryRelationshipCodeSequence)) {
    if (is_among(code.text(DCM_CodeValue), "102541007 F-10480")) position = "FF";
  }
  for (const DataSet& posture : attributes.items(DCM_PatientOrientationCodeSequence)) {
    for (const DataSet& code : posture.items(DCM_PatientOrientationModifierCodeSequence)) {
      const std::string value = code.text(DCM_CodeValue);
      if (is_among(value, "1240000 F-10310")) return position + "P";
      if (is_among(value, "102535000 F-10317")) return position + "DR";
      if (is_among(value, "102536004 F-10319")) return position + "DL";
    }
  }
  return position + "S";
}

/// The standard's longitudinal axis crosses the table, and its lateral axis runs along it. The directions are
/// those of a patient who lies supine and head first.
std::array<double, 3> table_top_in_patient(const DataSet& attributes, std::string_view position) {
  const double turned = position.starts_with("FF") ? -1 : 1;
  const double left = turned * attributes.number(DCM_TableTopLongitudinalPosition).value_or(NAN);
  const double down = attributes.number(DCM_TableTopVerticalPosition).value_or(NAN);
  const double head = turned * attributes.number(DCM_TableTopLateralPosition).value_or(NAN);
  if (is_among(position, "HFS FFS")) return {left, down, head};
  if (is_among(position, "HFP FFP")) return {-left, -down, head};
  if (is_among(position, "HFDR FFDR")) return {-down, left, head};
  if (is_among(position, "HFDL FFDL")) return {down, -left, head};
  return {NAN, NAN, NAN};
}

/// A plain image's increments run towards the positioner's angles of +90°, which turn with the patient. These
/// are their signs along the patient's axes, or NaN if the patient lies on a side.
std::array<double, 3> increment_signs(std::string_view position) {
  if (is_among(position, "HFS FFS")) return {1, 1, 1};
  if (is_among(position, "HFP FFP")) return {1, -1, 1};
  return {NAN, NAN, NAN};
}

std::array<DcmTagKey, 3> table_increment_tags() {
  return {DCM_TableLongitudinalIncrement, DCM_TableVerticalIncrement, DCM_TableLateralIncrement};
}

/// One increment is the change from frame to frame. Several are each frame's offset from the first.
double offset_at(const std::vector<double>& increments, int frame, int frames) {
  if (increments.size() == 1) return frame * increments[0];
  return std::ssize(increments) == frames ? increments[frame] : NAN;
}

/// The increments are missing, or are a list of steps in place of offsets.
bool hides_its_motion(const File& file, const std::vector<CarmPosition>& positions) {
  const DataSet attributes = file.attributes();
  if (attributes.text(DCM_PositionerMotion) != "DYNAMIC" || file.frames_with_groups() > 0) return false;
  if (attributes.numbers(DCM_PositionerPrimaryAngleIncrement).empty() &&
      attributes.numbers(DCM_PositionerSecondaryAngleIncrement).empty())
    return true;
  const auto is_like_last = [&](const CarmPosition& position) {
    return position.primary_deg == positions.back().primary_deg &&
           position.secondary_deg == positions.back().secondary_deg;
  };
  return positions.size() > 2 && !is_like_last(positions.front()) &&
         std::all_of(positions.begin() + 1, positions.end(), is_like_last);
}

/// A view cannot be placed by the distances of a detector that is tilted or cropped off centre.
void read_distances(const DataSet& attributes, CarmPosition& position) {
  const std::vector<double> spacing_mm = attributes.numbers(DCM_ImagerPixelSpacing);  // rows first
  if (attributes.number(DCM_DetectorPrimaryAngle).value_or(0) != 0 ||
      attributes.number(DCM_DetectorSecondaryAngle).value_or(0) != 0 || spacing_mm.empty() ||
      attributes.text(DCM_DerivationDescription).find(kOffCentre) != std::string::npos)
    return;
  position.source_to_detector_mm = attributes.number(DCM_DistanceSourceToDetector).value_or(NAN);
  position.source_to_isocentre_mm =
      attributes.number(DCM_DistanceSourceToIsocenter)
          .value_or(attributes.number(DCM_DistanceSourceToPatient).value_or(NAN));
  position.spacing_along_row_mm = spacing_mm.back();
  position.spacing_along_column_mm = spacing_mm.front();
}

/// Returns each frame's offset from the first, or nothing unless all are known.
std::vector<double> offsets_of(std::span<const CarmPosition> positions, float CarmPosition::*member,
                               double sign = 1) {
  std::vector<double> offsets;
  for (const CarmPosition& position : positions) {
    const double offset = sign * (position.*member - positions.front().*member);
    if (!std::isfinite(offset)) return {};
    offsets.push_back(std::round(1e4 * offset) / 1e4 + 0.0);  // The sum turns −0 into 0.
  }
  return offsets;
}

bool varies(const std::vector<double>& offsets) {
  return std::ranges::count(offsets, 0) < std::ssize(offsets);
}

void put_positioner(DcmItem& image, std::span<const CarmPosition> positions) {
  const CarmPosition& first = positions.front();
  const std::vector<double> primary = offsets_of(positions, &CarmPosition::primary_deg);
  const std::vector<double> secondary = offsets_of(positions, &CarmPosition::secondary_deg);
  if (primary.empty() || secondary.empty() || image.tagExistsWithValue(DCM_PositionerPrimaryAngle)) return;
  const bool turns = varies(primary) || varies(secondary);
  put(image, {{DCM_PositionerPrimaryAngle, {std::remainder(first.primary_deg, 360.0)}},
              {DCM_PositionerSecondaryAngle, {first.secondary_deg}},
              {DCM_PositionerMotion, turns ? "DYNAMIC" : "STATIC"}});
  if (turns)
    put(image,
        {{DCM_PositionerPrimaryAngleIncrement, primary}, {DCM_PositionerSecondaryAngleIncrement, secondary}});
  if (first.orientation >= 0) put_missing(image, {{DCM_PatientOrientation, patient_orientation(first)}});
}

/// The image has one value of each for all frames, and takes the central ray to meet its centre.
void put_distances(DcmItem& image, std::span<const CarmPosition> positions) {
  const CarmPosition& first = positions.front();
  const auto is_steady = [&](float CarmPosition::*member) {
    const std::vector<double> offsets = offsets_of(positions, member);
    return !offsets.empty() && std::ranges::all_of(offsets, [&](double offset) {
      return std::abs(offset) < 1e-3 * first.*member;
    });
  };
  const bool is_off_centre = std::abs(first.centre_along_row_mm) > first.spacing_along_row_mm / 2 ||
                             std::abs(first.centre_along_column_mm) > first.spacing_along_column_mm / 2;
  if (is_off_centre || !is_steady(&CarmPosition::spacing_along_row_mm)) return;
  for (const auto& [tag, member] :
       {std::pair{DCM_DistanceSourceToDetector, &CarmPosition::source_to_detector_mm},
        {DCM_DistanceSourceToPatient, &CarmPosition::source_to_isocentre_mm}}) {
    if (is_steady(member)) put_missing(image, {{tag, {first.*member}}});
  }
}

void put_table(DcmItem& image, std::span<const CarmPosition> positions) {
  const DataSet source{{&image}};
  if (source.text(DCM_TableMotion) == "DYNAMIC") return;
  const std::array<double, 3> signs = increment_signs(patient_position(source));
  const std::array offsets{offsets_of(positions, &CarmPosition::table_left_mm, signs[0]),
                           offsets_of(positions, &CarmPosition::table_posterior_mm, signs[1]),
                           offsets_of(positions, &CarmPosition::table_head_mm, signs[2])};
  if (std::ranges::none_of(offsets, varies)) return;
  put(image, {{DCM_TableMotion, "DYNAMIC"}});
  for (int axis = 0; axis < 3; ++axis) put(image, {{table_increment_tags()[axis], offsets[axis]}});
}

}  // namespace

std::vector<CarmPosition> read_carm_positions(const File& file, int frames) {
  const DataSet shared = file.attributes();
  // Mammography gives the same attributes other axes.
  if (const std::string type = shared.text(DCM_PositionerType);
      frames > kMostFrames || shared.text(DCM_Modality) == "MG" || (!type.empty() && type != "CARM"))
    return {};
  const std::vector<double> primary_deg = read_angles_deg(file, frames, true);
  const std::vector<double> secondary_deg = read_angles_deg(file, frames, false);
  const std::string lying = patient_position(shared);
  const bool has_increments = shared.text(DCM_TableMotion) == "DYNAMIC";
  if (!has_increments && file.frames_with_groups() == 0 && !shared.number(DCM_PositionerPrimaryAngle) &&
      !shared.number(DCM_PositionerSecondaryAngle))
    return {};
  std::array<std::vector<double>, 3> increments_mm;
  for (int axis = 0; axis < 3; ++axis) increments_mm[axis] = shared.numbers(table_increment_tags()[axis]);

  std::vector<CarmPosition> positions(frames);
  for (int frame = 0; frame < frames; ++frame) {
    const DataSet attributes = file.attributes(frame);
    CarmPosition& position = positions[frame];
    position.primary_deg = primary_deg[frame];
    position.secondary_deg = secondary_deg[frame];
    if (position.has_angles()) read_distances(attributes, position);
    // Letters that a whole run shares describe its first frame.
    const int described = file.own_attributes(frame).find(DCM_PatientOrientation) != nullptr ? frame : 0;
    position.orientation = static_cast<std::int8_t>(orientation_from_patient(
        attributes.text(DCM_PatientOrientation), primary_deg[described], secondary_deg[described]));
    std::array<double, 3> table_mm = table_top_in_patient(attributes, lying);
    for (int axis = 0; axis < 3 && has_increments; ++axis)
      table_mm[axis] = increment_signs(lying)[axis] * offset_at(increments_mm[axis], frame, frames);
    position.table_left_mm = table_mm[0];
    position.table_posterior_mm = table_mm[1];
    position.table_head_mm = table_mm[2];
    for (const CarmNumber& number : kCarmNumbers) number.set(position, position.*number.member);
  }
  if (hides_its_motion(file, positions)) {
    for (int frame = 1; frame < frames; ++frame)
      positions[frame].primary_deg = positions[frame].secondary_deg = NAN;
  }
  return positions;
}

void put_carm_positions(DcmItem& image, std::span<const CarmPosition> positions) {
  if (positions.empty()) return;
  put_positioner(image, positions);
  put_distances(image, positions);
  put_table(image, positions);
}

}  // namespace tactus::io::dicom
