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
  /// The angles stay within this arc. With 0, it is 180 for a turn of an even number, and otherwise 360.
  double arc_degrees = 0;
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
  int per_frame = 0;  ///< With 0, flags and counters mark the frames.
  bool finds_centre_line = true;
  bool finds_noisy_coils = true;
  bool numbers_spokes_by_line = true;  ///< Otherwise spokes are numbered by their order.
  /// This is for readouts without a trajectory. With 0, the header and their length decide.
  float oversampling = 0;
  float trajectory_edge = 1;  ///< the stored value at the edge of k-space, for fractions of the edge
  KspaceSign sign = KspaceSign::kAuto;
  CineMode cine = CineMode::kAuto;
  bool corrects_epi = true;
  bool finds_spokes = true;  ///< whether spokes are sought among readouts that are labelled Cartesian
  bool averages_repeated_lines = false;  ///< This holds even if the repeats may be frames.
  bool keeps_mixed_planes = false;
  std::optional<bool> zeros_are_unsampled = {};  ///< If this is empty, the header decides.
  bool accepts_part_of_sequence = false;         ///< whether the scan may end within its Pulseq sequence
  /// If this is empty, the first space is taken, and images in any other are refused.
  std::optional<int> encoding_space = {};
  int simultaneous_slices = 0;  ///< With 0, the header tells them.
  std::optional<float> slice_spacing_mm = {};
  bool fills_missing_partitions = false;
};

}  // namespace tactus::io
