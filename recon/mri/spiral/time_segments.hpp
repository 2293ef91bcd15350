// The design of TimeSegments for a range of frequencies. See docs/methods/spirals.md.
#pragma once

#include <vector>

namespace tactus::mri {

/// When a readout's samples are taken.
struct ReadoutTimes {
  int samples;
  double first_s;
  double dwell_s;

  double of(int sample) const { return first_s + sample * dwell_s; }
  double duration_s() const { return (samples - 1) * dwell_s; }
};

struct SegmentDesign {
  /// The map's span in Hz times the readout's duration may be this large. That takes 35 segments.
  static constexpr double kMostCycles = 14;

  std::vector<float> times_s;  ///< is empty if the range is too narrow to matter
  std::vector<float> weights;  ///< [segment][sample]
};

/// Returns the fewest segments that hold for the frequencies within ±`range_hz`, and for their differences.
/// The range has to be within the limit.
SegmentDesign design_segments(double range_hz, const ReadoutTimes& readout);

}  // namespace tactus::mri
