// What a user can say of readouts that their file does not.
#pragma once

#include <optional>

namespace tactus::io {

/// Spokes whose trajectory is not stored. An angle runs from the first trajectory axis towards the second.
struct SpokeOrder {
  enum class Kind { kStored, kTurns, kConstantStep };

  Kind kind = Kind::kStored;
  double first_degrees = 0;
  double step_degrees = 0;  ///< for kConstantStep
  double arc_degrees =
      0;  ///< that the angles stay within; 0 takes 180 for a turn of an even number, else 360
  int turns = 1;
  bool is_clockwise = false;
};

/// The sign in the signal's exp(±2πi k·x), with x along the readouts' stated directions.
enum class KspaceSign {
  kAuto,      ///< Siemens's, for that vendor's readouts without a stored trajectory
  kStandard,  ///< minus
  kSiemens,   ///< plus
};

/// What the readouts that share a phase counter are.
enum class CineMode { kAuto, kSegmented, kRealTime };

struct ReadoutOptions {
  SpokeOrder spokes = {};
  int per_frame = 0;  ///< 0: as flags and counters mark the frames
  bool finds_centre_line = true;
  bool finds_noisy_coils = true;
  bool numbers_spokes_by_line = true;  ///< else by their order
  float oversampling = 0;     ///< of readouts without a trajectory; 0: by the header and their length
  float trajectory_edge = 1;  ///< the stored value at the edge of k-space, for fractions of the edge
  KspaceSign sign = KspaceSign::kAuto;
  CineMode cine = CineMode::kAuto;
  bool corrects_epi = true;
  bool finds_spokes = true;              ///< among readouts that are labelled Cartesian
  bool averages_repeated_lines = false;  ///< even if they may be frames
  bool keeps_mixed_planes = false;
  std::optional<int> encoding_space = {};  ///< empty: the first, and images in any other are refused
};

}  // namespace tactus::io
