#include "io/ingest/frame_checks.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <set>
#include <vector>

#include "io/fail.hpp"
#include "io/ingest/cartesian/cartesian_lines.hpp"
#include "io/ingest/kspace_rows.hpp"
#include "io/ingest/radial/projections.hpp"
#include "kernels/mri/line_gaps.hpp"

namespace tactus::io {
namespace {

constexpr int kFewestOfEachDirection = 4;

/// Counts how often the frame has each of its lines.
std::map<float, int> line_counts(const Kspace& frame) {
  std::map<float, int> counts;
  for (int readout = 0; readout < frame.readouts(); ++readout) ++counts[line_of(frame, readout)];
  return counts;
}

/// The transform of a box is zero at the multiples of some line, but not at the centre.
bool lacks_lines_like_a_box(const Kspace& frame, CartesianSpacing spacing) {
  std::set<long> lines;
  for (const auto& [line, count] : line_counts(frame)) lines.insert(std::lround(line / spacing.y));
  if (!lines.contains(0)) return false;
  long step = 0;
  for (long line = *lines.begin(); line < *lines.rbegin(); ++line)
    step = lines.contains(line) ? step : std::gcd(step, line);
  return step > 1 && !lines.contains(step) && !lines.contains(-step);
}

/// Whether the readouts turn one way, by at most a full circle. A movie's go round again for each frame.
bool is_single_sweep(const Kspace& frame) {
  constexpr double kCircleRad = 2 * std::numbers::pi;
  const auto angle_rad = [&](int readout) {
    const KPoint first = frame.position(readout, 0);
    const KPoint middle = frame.position(readout, frame.samples_per_readout / 2);
    return std::atan2(double{middle.y} - first.y, double{middle.x} - first.x);
  };
  double turned_rad = 0;
  for (int readout = 1; readout < frame.readouts(); ++readout) {
    const double step_rad = std::remainder(angle_rad(readout) - angle_rad(readout - 1), kCircleRad);
    if (step_rad == 0 || step_rad * turned_rad < 0) return false;
    turned_rad += step_rad;
  }
  return std::abs(turned_rad) < 1.001 * kCircleRad;
}

}  // namespace

bool is_tracked_slice(const Kspace& frame, const FrameHistory& history) {
  // A cine's history does not tell how far its plane moves between heartbeats.
  return !history.leaves_slice && !history.is_cine && std::ssize(line_counts(frame)) == frame.readouts();
}

void keep_one_plane(KspaceFrame& frame, FrameHistory& history, bool can_lose_readouts) {
  if (history.plane_changes > 1 || !can_lose_readouts) {
    fail(
        "a frame mixes readouts of different planes; if they are slices, give each its slice counter, or set "
        "mixed_planes=keep if the slice follows the body");
  }
  const int readouts = frame.kspace.readouts();
  const bool keeps_later = 2 * history.readouts_before_change <= readouts;
  std::vector<bool> is_kept(readouts, keeps_later);
  std::fill_n(is_kept.begin(), history.readouts_before_change, !keeps_later);
  keep_readouts(frame.kspace, is_kept);
  const auto change = history.kinds.begin() + history.readouts_before_change;
  history.kinds.erase(keeps_later ? history.kinds.begin() : change,
                      keeps_later ? change : history.kinds.end());
  if (keeps_later) frame.label.geometry = history.last_plane;
  history.is_edited = true;
}

void refuse_spokes_as_lines(const Kspace& frame) {
  if (!look_like_spokes(frame)) return;
  fail(
      "the scan is labelled Cartesian, but its lines look like spokes; set spoke_order or pass --trajectory, "
      "or set spoke_order=none if they are lines of a thin object");
}

void refuse_unclear_zeros(const Kspace& frame, CartesianSpacing spacing) {
  if (frame.coils > 1 || !(has_gaps_in_lines(frame) || lacks_lines_like_a_box(frame, spacing))) return;
  fail(
      "this k-space of one coil has zeros between its samples, as both undersampling and a simulated object "
      "leave them; set zeros_are_unsampled=true if they are gaps, or false if they are values");
}

void refuse_unmarked_line_frames(const Kspace& frame, int averages) {
  if (frame.readouts() < 2) return;
  // A line that follows itself is an average, and a few lines may return to monitor motion.
  std::set<float> lines;
  std::set<float> returned;
  float previous = NAN;
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    const float line = line_of(frame, readout);
    if (!lines.insert(line).second && line != previous) returned.insert(line);
    previous = line;
  }
  if (4 * returned.size() < 3 * lines.size()) return;
  if (std::ranges::all_of(line_counts(frame), [&](const auto& line) { return line.second == averages; }))
    return;
  fail(
      "the {0} lines of a frame repeat, and no counter tells why; for a movie set spokes_per_frame to the "
      "lines of one frame, or for averages set repeated_lines=average",
      lines.size());
}

void refuse_unmarked_spoke_frames(const Kspace& frame, int matrix) {
  if (frame.readouts() <= 4 * matrix || is_single_sweep(frame)) return;
  fail(
      "a frame has {0} readouts, so it may be a movie whose frames nothing marks; set spokes_per_frame to "
      "those of one frame, or to {0} for one image",
      frame.readouts());
}

void refuse_unclear_oversampling(const Kspace& frame, float step) {
  if (!fills_only_half(frame, step)) return;
  fail(
      "the header states no oversampling along the spokes, but the object fills only half of them; set "
      "readout_oversampling=2, or 1 if the object is that small");
}

void refuse_uncorrected_epi(const Kspace& frame, const FrameHistory& history, CartesianSpacing spacing) {
  const auto reversed = std::ranges::count(history.kinds, true, &ReadoutKind::is_reversed_uncorrected);
  if (std::min(reversed, frame.readouts() - reversed) < kFewestOfEachDirection) return;
  const Ghost ghost = find_ghost(frame, history.kinds, spacing, false);
  if (ghost == Ghost::kNone) return;
  fail(
      "the scan is EPI {} a ghost, and has no usable phase correction readouts of both directions; export it "
      "with them, or set epi_correction=off to take its lines as they are",
      ghost == Ghost::kPresent ? "with" : "that may have");
}

void refuse_unflagged_epi(const Kspace& frame, CartesianSpacing spacing) {
  if (frame.readouts() < 2 * kFewestOfEachDirection) return;
  std::vector<ReadoutKind> kinds(frame.readouts());
  for (std::size_t i = 1; i < kinds.size(); i += 2) kinds[i].is_reversed_uncorrected = true;
  const Ghost ghost = find_ghost(frame, kinds, spacing, true);
  if (ghost == Ghost::kNone) return;
  fail(
      "the scan is EPI {} a ghost, and flags no readout as reversed; export it with those flags and its "
      "phase "
      "correction readouts, or set epi_correction=off to take its lines as they are",
      ghost == Ghost::kPresent ? "with" : "that may have");
}

}  // namespace tactus::io
