// The scan that a sequence describes: its plane, its matrix, and the readouts that its ADCs become.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/formats/pulseq/timeline.hpp"
#include "io/mrd/acquisition.hpp"

namespace tactus::io::pulseq {

/// The samples of an ADC that make one readout. Mostly they are all, but an ADC may hold many lines.
struct PlannedReadout {
  int adc = 0;
  int first_sample = 0;
  int samples = 0;
  std::uint64_t flags = 0;
  mrd::EncodingCounters counters{};
  int path = 0;                ///< Readouts that take the same way through k-space share this number.
  double centre_distance = 0;  ///< how close it comes to the centre, in cycles per metre
  double echo_time_s = 0;      ///< when it does, from the excitation
  double slice_offset_m = 0;

  bool is_imaging() const { return (flags & (mrd::kNoise | mrd::kNoImage)) == 0; }
};

/// The places of a Cartesian scan's columns or lines, in cycles per metre.
struct LatticeAxis {
  static constexpr double kTolerance = 0.05;  ///< in steps

  double step = 1;
  double offset = 0;  ///< in steps
  int half = 0;       ///< The lattice reaches so many steps to either side.

  double index_of(double k) const { return k / step - offset; }
};

struct ScanPlan {
  /// Throws an Error unless the sequence encodes a 2D image.
  explicit ScanPlan(Sequence whole);

  Sequence sequence;
  Timeline timeline{sequence};
  std::vector<PlannedReadout> readouts;  ///< in the order of time, with at least one for each ADC

  // These are the sequence's axes along the image's rows, along its columns, and through the slice.
  std::size_t row_axis = 0;
  std::size_t column_axis = 1;
  std::size_t slice_axis = 2;
  std::array<double, 2> field_of_view_m{};  ///< zeros until it is known
  double thickness_m = 0;
  std::array<int, 2> matrix{};
  std::optional<std::array<LatticeAxis, 2>> lattice;  ///< only for a Cartesian scan
  std::vector<double> spoke_angles_rad;               ///< by path, and only if all readouts are spokes
  std::vector<double> spiral_angles_rad;              ///< by path, and only if the readouts are spirals
  double filling_readouts = 0;                        ///< how many spokes or spirals fill k-space
  std::array<bool, kLabels> is_labelled{};  ///< whether a counter's label changes among the image's readouts

  /// Why the sequence does not tell its frames, if it does not. The text ends with what settles that.
  std::string frame_doubt;
  bool may_be_averages = false;       ///< whether the doubt is only about paths that repeat
  std::string doubt_of_further_runs;  ///< This one arises only if the scanner repeats the sequence.

  mrd::EncodingCounters last{};  ///< the highest counters of one run of the sequence
  /// It is empty if the sequence steers the receiver's phase, which then needs no help.
  std::optional<double> first_signal_phase_rad;

  const PlayedAdc& played(const PlannedReadout& readout) const { return timeline.adcs[readout.adc]; }
  double slice_gradient(const PlannedReadout& readout) const {
    return timeline.excitations[played(readout).shot].gradient_hz_per_m[slice_axis];
  }
  const std::vector<double>& angles_rad() const {
    return spoke_angles_rad.empty() ? spiral_angles_rad : spoke_angles_rad;
  }
  /// Returns a readout of some samples of an ADC, whose places are `k`.
  PlannedReadout piece_of(const PlannedReadout& whole, std::span<const Vector> k, int first,
                          int samples) const;
};

/// Returns the even number of pixels that holds a k-space of this width, in cycles per field of view.
int matrix_for(double width);

/// Cuts the readouts into lines, and fills in the lattice, field of view and matrix. Returns false, and
/// leaves the plan as it is, unless the scan is Cartesian.
bool fit_lattice(ScanPlan& plan);

/// Fills in the counters and the ends of frames: from the labels, or else from the order of the paths.
void count_readouts(ScanPlan& plan);

/// Replaces what the scanner's XML header says of the encoding and the timing.
std::string rewrite_header(std::string_view xml, const ScanPlan& plan);

}  // namespace tactus::io::pulseq
