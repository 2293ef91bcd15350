// Where the C-arm and the table were for an X-ray frame. See docs/formats/xray.md.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

namespace tactus::io {

/// Each names the patient's directions that rows and columns run towards when both angles are 0. The first is
/// the view from the detector with the head up.
inline constexpr std::array kDetectorOrientations{"L,F", "R,F", "L,H", "R,H", "F,L", "F,R", "H,L", "H,R"};

/// What is unknown is NaN. Angles and distances are those of DICOM PS3.3, C.8.7.5.
struct CarmPosition {
  float primary_deg = NAN;    ///< the detector's longitude, from the chest towards the patient's left
  float secondary_deg = NAN;  ///< its latitude, towards the head
  float source_to_detector_mm = NAN;
  float source_to_isocentre_mm = NAN;
  // The table's position counts from any origin, along the patient's axes.
  float table_left_mm = NAN;
  float table_posterior_mm = NAN;
  float table_head_mm = NAN;
  // These are measured on the detector.
  float spacing_along_row_mm = NAN;
  float spacing_along_column_mm = NAN;
  float centre_along_row_mm = NAN;  ///< leads from the central ray to the image's centre; unknown counts as 0
  float centre_along_column_mm = NAN;
  std::int8_t orientation = -1;  ///< is an index into kDetectorOrientations, or negative
  bool is_second_plane = false;  ///< of a biplane system

  bool has_angles() const { return std::isfinite(primary_deg + secondary_deg); }
  /// A frame that states its angles but no spacing has that of its pixels, which is 0 if unknown.
  void complete_spacing(std::array<float, 2> spacing_mm) {
    if (!has_angles() || spacing_along_row_mm > 0 || !(spacing_mm[0] > 0)) return;
    spacing_along_row_mm = spacing_mm[0];
    spacing_along_column_mm = spacing_mm[1];
  }
};

/// One of a CarmPosition's numbers, as files and messages hold it.
struct CarmNumber {
  const char* name;
  float CarmPosition::*member;
  float least;
  float most;

  /// A value that no C-arm can have is unknown.
  void set(CarmPosition& position, double value) const {
    position.*member = value >= least && value <= most ? static_cast<float>(value) : NAN;
  }
};

inline constexpr auto kCarmNumbers =
    std::to_array<CarmNumber>({{"PositionerPrimaryAngle", &CarmPosition::primary_deg, -3600, 3600},
                               {"PositionerSecondaryAngle", &CarmPosition::secondary_deg, -3600, 3600},
                               {"DistanceSourceToDetector", &CarmPosition::source_to_detector_mm, 10, 1e5},
                               {"DistanceSourceToIsocenter", &CarmPosition::source_to_isocentre_mm, 10, 1e5},
                               {"TableLeft", &CarmPosition::table_left_mm, -1e5, 1e5},
                               {"TablePosterior", &CarmPosition::table_posterior_mm, -1e5, 1e5},
                               {"TableHead", &CarmPosition::table_head_mm, -1e5, 1e5},
                               {"SpacingAlongRow", &CarmPosition::spacing_along_row_mm, 1e-4, 1e3},
                               {"SpacingAlongColumn", &CarmPosition::spacing_along_column_mm, 1e-4, 1e3},
                               {"CenterAlongRow", &CarmPosition::centre_along_row_mm, -1e4, 1e4},
                               {"CenterAlongColumn", &CarmPosition::centre_along_column_mm, -1e4, 1e4}});

enum class PoseTrust : std::uint8_t {
  kSearching,  ///< no pose has been found yet
  kTrusted,
  kStale,  ///< it was trusted, but is too old
  kLost,   ///< the newest frames do not bear it out
};
inline constexpr std::array kPoseTrustNames{"searching", "trusted", "stale", "lost"};

/// The pose by which a CT is drawn over an image.
struct OverlayPose {
  PoseTrust trust = PoseTrust::kSearching;
  float age_ms = NAN;              ///< from the frame that gave the pose to this one; NaN while searching
  std::array<float, 12> matrix{};  ///< has the first three rows

  const char* trust_name() const { return kPoseTrustNames[static_cast<int>(trust)]; }
  bool is_drawn() const { return trust == PoseTrust::kTrusted || trust == PoseTrust::kStale; }
};

}  // namespace tactus::io
