#include "io/ingest/cine/segmented_cine.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>
#include <utility>

#include "io/fail.hpp"
#include "io/ingest/cartesian/cartesian_lines.hpp"
#include "io/ingest/kspace_rows.hpp"
#include "io/ingest/slice_geometry.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

constexpr int kMostCinePhases = 1024;

/// Lost runs count too.
int phases_of(const std::vector<PhaseRun>& beat) {
  return 1 + beat.back().frame.label.phase - beat.front().frame.label.phase;
}

std::uint32_t stamp_between(std::uint32_t earlier, std::uint32_t later, float share) {
  return later > earlier
             ? earlier + static_cast<std::uint32_t>(std::llround(double{share} * (later - earlier)))
             : earlier;
}

using Beats = std::vector<std::vector<PhaseRun>>;

/// Only a counter that counts the beats can tell. Some count within a beat, or not at all.
bool has_missing_segments(const Beats& beats, const mrd::EncodingHeader& header) {
  std::set<int> segments;
  for (const std::vector<PhaseRun>& beat : beats) {
    const int segment = beat.front().history.first_segment;
    if (segment != beat.front().history.last_segment || segment != beat.back().history.last_segment)
      return false;
    segments.insert(segment);
  }
  // Without a limit, the counter may as well step through the numbers of the lines.
  return segments.size() > 1 && std::ssize(segments) <= header.last_segment;
}

/// Compares the lines of a Cartesian cine's first phase with those that its header states.
class LineSurvey {
 public:
  LineSurvey(const Beats& beats, const mrd::EncodingHeader& header, CartesianSpacing spacing)
      : has_limits_(header.last_line > header.first_line),
        stated_(has_limits_ ? 1.0 + header.last_line - header.first_line : header.encoded.matrix[1]),
        step_(std::max(1, header.acceleration)) {
    std::set<int> lines;
    for (const std::vector<PhaseRun>& beat : beats) {
      const Kspace& run = beat.front().frame.kspace;
      lines_per_beat_ = std::max(lines_per_beat_, run.readouts());
      for (int readout = 0; readout < run.readouts(); ++readout)
        lines.insert(static_cast<int>(std::lround(line_of(run, readout) / spacing.y)));
    }
    span_ = 1 + *lines.rbegin() - *lines.begin();
    crosses_centre_ = *lines.begin() < 0 && *lines.rbegin() > 0;
    for (auto line = std::next(lines.begin()); line != lines.end(); ++line)
      gaps_.push_back(*line - *std::prev(line));
  }

  bool are_all_there() const { return span_ + 2.0 * (step_ - 1) >= stated_ && gaps_above(step_) == 0; }
  /// Partial Fourier leaves out less. Without limits, a band around the centre may be a low resolution.
  bool are_a_band() const { return span_ < 0.55 * stated_ && (has_limits_ || !crosses_centre_); }
  /// Lines are evenly spaced but for a few gaps of a whole beat. Variable density has gaps of all sizes.
  bool have_a_hole() const {
    const int usual_gap = std::max(step_, 2);
    const std::ptrdiff_t holes = gaps_above(std::max(usual_gap, lines_per_beat_));
    return holes > 0 && holes == gaps_above(usual_gap) && 8 * holes <= std::ssize(gaps_);
  }

 private:
  std::ptrdiff_t gaps_above(int lines) const {
    return std::ranges::count_if(gaps_, [lines](int gap) { return gap > lines; });
  }

  bool has_limits_;
  double stated_;
  int step_;
  int lines_per_beat_ = 0;
  int span_ = 0;
  bool crosses_centre_ = false;
  std::vector<int> gaps_;
};

}  // namespace

SegmentedCine::SegmentedCine(std::vector<PhaseRun> runs, int stated_phases, float thickness_mm)
    : thickness_mm_(thickness_mm) {
  for (PhaseRun& run : runs) {
    auto series = std::ranges::find(series_, run.frame.label.series, &Series::key);
    if (series == series_.end()) series = series_.insert(series, {run.frame.label.series, {}});
    std::vector<Beat>& beats = series->beats;
    if (beats.empty() || run.frame.label.phase <= beats.back().back().frame.label.phase) beats.emplace_back();
    beats.back().push_back(std::move(run));
  }
  std::vector<int> lengths;
  for (Series& series : series_) {
    for (Beat& beat : series.beats) {
      // The next trigger may cut a beat's last run short.
      const auto readouts = [&](int from_end) { return (beat.end() - from_end)->frame.kspace.readouts(); };
      if (beat.size() > 2 && readouts(1) < readouts(2) && readouts(2) == readouts(3)) beat.pop_back();
      lengths.push_back(phases_of(beat));
    }
  }
  std::ranges::sort(lengths);
  usual_phases_ = lengths[(lengths.size() - 1) / 2];
  phases_ = stated_phases > 0 ? stated_phases : usual_phases_;
  if (phases_ > kMostCinePhases) {
    fail("the cine has {} heart phases, above the limit of {}; if it is not segmented, set cine=real-time",
         phases_, kMostCinePhases);
  }
}

bool SegmentedCine::is_whole(const mrd::EncodingHeader& header,
                             std::optional<CartesianSpacing> spacing) const {
  return std::ranges::all_of(series_, [&](const Series& series) {
    const Beat& last = series.beats.back();
    if (phases_of(last) < usual_phases_ && is_missed(last, series.beats)) return false;
    const bool lacks_segments = has_missing_segments(series.beats, header);
    if (!spacing) return !lacks_segments;
    const LineSurvey lines(series.beats, header, *spacing);
    // Lines that are all there outweigh a header that counts its segments in another way.
    return lines.are_all_there() || !(lacks_segments || lines.are_a_band() || lines.have_a_hole());
  });
}

bool SegmentedCine::is_irregular(const Beat& beat) const {
  return 3 * phases_of(beat) < 2 * usual_phases_ - 2 || 2 * phases_of(beat) > 3 * usual_phases_ + 2;
}

/// An irregular beat may go only if the scanner has acquired its segment again.
bool SegmentedCine::is_missed(const Beat& beat, const std::vector<Beat>& beats) const {
  const auto path_of = [](const Beat& one) { return positions_of(one.front().frame.kspace, 0); };
  return is_irregular(beat) && std::ranges::none_of(beats, [&](const Beat& other) {
           return !is_irregular(other) && is_same_path(path_of(beat), path_of(other));
         });
}

void SegmentedCine::drop_irregular_beats() {
  for (Series& series : series_) {
    for (const Beat& beat : series.beats) {
      if (!is_missed(beat, series.beats)) continue;
      fail(
          "a heartbeat of the segmented cine has {} phases where most have {}, and its segment was not "
          "acquired again; repeat the scan, or set cine=real-time if each phase of a beat is a frame",
          phases_of(beat), usual_phases_);
    }
    std::erase_if(series.beats, [this](const Beat& beat) { return is_irregular(beat); });
  }
  first_phase_ = series_.front().beats.front().front().frame.label.phase;
}

bool SegmentedCine::next(KspaceFrame& frame, FrameHistory& history) {
  if (!has_next()) return false;
  const int phase = static_cast<int>(frames_given_ / series_.size());
  const Series& series = series_[frames_given_++ % series_.size()];
  frame.kspace = {series.beats.front().front().frame.kspace.coils, 0, {}, {}};
  history = {.is_cine = true, .is_edited = true};
  for (const Beat& beat : series.beats) append_phase(beat, phase, frame, history);
  frame.label = label_of_phase(series, phase);
  return true;
}

SegmentedCine::Place SegmentedCine::place_of(const Beat& beat, int phase) const {
  const auto counter_of = [](const PhaseRun& run) -> double { return run.frame.label.phase; };
  // The middle of the phase lies at the same share of every beat.
  const double counter =
      std::clamp(counter_of(beat.front()) + (phase + 0.5) * phases_of(beat) / phases_ - 0.5,
                 counter_of(beat.front()), counter_of(beat.back()));
  const auto later = std::ranges::lower_bound(beat, counter, {}, counter_of);
  const auto earlier = counter_of(*later) == counter ? later : later - 1;
  const float share =
      later == earlier ? 0 : (counter - counter_of(*earlier)) / (counter_of(*later) - counter_of(*earlier));
  return {*earlier, *later, share};
}

/// The times are those of a beat of the usual length, since the others are stretched to it.
FrameLabel SegmentedCine::label_of_phase(const Series& series, int phase) const {
  const auto deviation = [this](const Beat& beat) { return std::abs(phases_of(beat) - usual_phases_); };
  const Place place = place_of(*std::ranges::min_element(series.beats, {}, deviation), phase);
  const FrameLabel& to = place.later.frame.label;
  FrameLabel label = place.earlier.frame.label;
  label.phase = first_phase_ + phase;
  label.acquisition_time_stamp =
      stamp_between(label.acquisition_time_stamp, to.acquisition_time_stamp, place.share);
  label.physiology_time_stamp[0] =
      stamp_between(label.physiology_time_stamp[0], to.physiology_time_stamp[0], place.share);
  return label;
}

void SegmentedCine::append_phase(const Beat& beat, int phase, KspaceFrame& frame,
                                 FrameHistory& history) const {
  const auto [earlier, later, share] = place_of(beat, phase);
  const PhaseRun& nearer = share > 0.5F ? later : earlier;
  const Kspace& near = nearer.frame.kspace;
  const Kspace& far = (share > 0.5F ? earlier : later).frame.kspace;
  const float far_weight = std::min(share, 1 - share);

  const SliceGeometry& plane = nearer.frame.label.geometry;
  if (frame.kspace.readouts() > 0 && is_another_plane(history.last_plane, plane, thickness_mm_))
    ++history.plane_changes;
  history.last_plane = plane;
  history.plane_changes += nearer.history.plane_changes;
  history.last_readout = std::max(history.last_readout, nearer.history.last_readout);
  history.kinds.insert(history.kinds.end(), nearer.history.kinds.begin(), nearer.history.kinds.end());
  take_timing(frame, nearer.frame.dwell_time_us, nearer.frame.discarded_samples);

  std::vector<Complex> blended;
  for (int readout = 0; readout < near.readouts(); ++readout) {
    if (size_bytes_with(frame.kspace, near.samples_per_readout) > kMaxKspaceBytes)
      fail("a heart phase has more than {} MiB of k-space; split the scan", kMaxKspaceBytes / kMebibyte);
    CoilSamples values = values_of(near, readout);
    if (far_weight > 0 && readout < far.readouts() && far.samples_per_readout == near.samples_per_readout &&
        is_same_path(positions_of(near, readout), positions_of(far, readout))) {
      const Complex* other = values_of(far, readout).data;
      blended.resize(values.coils * values.coil_stride);
      for (std::size_t i = 0; i < blended.size(); ++i)
        blended[i] = values.data[i] * (1 - far_weight) + other[i] * far_weight;
      values.data = blended.data();
    }
    append_readout(frame.kspace, positions_of(near, readout), values);
  }
}

}  // namespace tactus::io
