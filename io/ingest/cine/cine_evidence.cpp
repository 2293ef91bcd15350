#include "io/ingest/cine/cine_evidence.hpp"

#include <cmath>
#include <iterator>
#include <set>

#include "io/fail.hpp"
#include "io/ingest/cartesian/cartesian_lines.hpp"
#include "io/ingest/kspace_rows.hpp"

namespace tactus::io {

CineVerdict CineEvidence::judge(const KspaceFrame& run, const FrameHistory& history,
                                const ScanDescription& scan, const FrameClock& clock) {
  if (verdict_ == CineVerdict::kSegments) return verdict_;
  if (!series_) {
    series_ = run.label.series;
    first_stamp_ = run.label.acquisition_time_stamp;
    is_first_run_flagged_ = history.end == FrameHistory::End::kFlag;
    coverage_ = coverage_of(run.kspace, scan);
    verdict_ = judge_first_run(history);
    if (verdict_ == CineVerdict::kOpen) clock_ = clock.early_clock();
    follow_beat(run, history, true);
  } else if (run.label.series == *series_) {
    const bool begins_beat = run.label.phase <= phase_ || run.label.repetition != beat_.repetition;
    if (begins_beat && verdict_ == CineVerdict::kOpen) {
      verdict_ = judge_next_beat(run, history);
    } else if (begins_beat && coverage_ != Coverage::kWhole &&
               judge_next_beat(run, history) == CineVerdict::kSegments) {
      fail(
          "the heart phases start over with other readouts, so the scan may be a segmented cine, which its "
          "first heartbeat did not show; set cine=segmented, or cine=real-time if each phase of a beat is a "
          "frame");
    }
    follow_beat(run, history, begins_beat);
  }
  if (verdict_ == CineVerdict::kOpen && (leans_to_real_time(run, scan) || has_waited_too_long(run.label)))
    verdict_ = CineVerdict::kFrames;
  return verdict_;
}

CineVerdict CineEvidence::last_verdict() const {
  // A band is no frame if the header promises more, or if it misses the centre in phase after phase.
  const bool is_stopped_cine =
      is_band() && beat_.runs > 1 && (coverage_ == Coverage::kOuterBand || header_.last_segment > 0);
  return is_stopped_cine ? CineVerdict::kSegments : CineVerdict::kFrames;
}

void CineEvidence::follow_beat(const KspaceFrame& run, const FrameHistory& history, bool begins_beat) {
  const std::span<const KPoint> path = positions_of(run.kspace, 0);
  if (begins_beat) {
    beat_.first_path.assign(path.begin(), path.end());
    beat_ = {std::move(beat_.first_path), history.first_segment, history.last_average, run.label.repetition,
             run.label.acquisition_time_stamp};
    beats_ += verdict_ == CineVerdict::kOpen ? 1 : 0;
  }
  phase_ = run.label.phase;
  beat_.phases_repeat_path = beat_.phases_repeat_path && is_same_path(path, beat_.first_path);
  beat_.has_one_segment = beat_.has_one_segment && history.first_segment == beat_.segment;
  ++beat_.runs;
}

/// A wrong guess here is refused when the next heartbeat comes.
bool CineEvidence::leans_to_real_time(const KspaceFrame& run, const ScanDescription& scan) const {
  if (is_band()) return false;
  // Under retrospective gating, a long beat runs past the header's phases.
  if (!is_retro_gated_ && header_.last_phase > 0 && run.label.phase > header_.last_phase) return true;
  if (beat_.average < header_.last_average) return false;
  // The lines of a cine may take turns over its phases too, but then it does not flag its first beat.
  return !beat_.phases_repeat_path && (is_first_run_flagged_ || !scan.cartesian);
}

bool CineEvidence::has_waited_too_long(const FrameLabel& run) const {
  constexpr int kMostPhasesInDoubt = 256;
  constexpr double kLongestDoubtMs = 2500;
  if (beat_.runs > kMostPhasesInDoubt) return true;
  // Nobody waits for the image of an outer band, so only a heartbeat that does not end counts against it.
  const bool is_outer_band = coverage_ == Coverage::kOuterBand;
  if (!clock_ || (is_outer_band && run.series != series_)) return false;
  const std::int64_t ticks =
      clock_->ticks_between(is_outer_band ? beat_.first_stamp : first_stamp_, run.acquisition_time_stamp);
  return static_cast<double>(ticks) * clock_->tick_ms() > kLongestDoubtMs;
}

CineEvidence::Coverage CineEvidence::coverage_of(const Kspace& run, const ScanDescription& scan) const {
  constexpr int kCalibrationLines = 8;
  const bool has_limits = header_.last_line > header_.first_line;
  const double stated = has_limits ? 1.0 + header_.last_line - header_.first_line : header_.encoded.matrix[1];
  if (!scan.cartesian) {
    if (run.readouts() >= scan.matrix_x) return Coverage::kWhole;
    return has_limits && run.readouts() >= 0.75 * stated ? Coverage::kAsStated : Coverage::kSparse;
  }
  std::set<int> lines;
  for (int readout = 0; readout < run.readouts(); ++readout)
    lines.insert(static_cast<int>(std::lround(line_of(run, readout) / scan.cartesian->y)));
  // Without limits, partial Fourier may leave out three eighths of the lines.
  const double enough = (has_limits ? 0.75 : 0.55) * stated;
  if (*lines.rbegin() - *lines.begin() + 1 < 0.55 * stated)
    return lines.contains(0) ? Coverage::kCentreBand : Coverage::kOuterBand;
  const auto count = static_cast<double>(lines.size());
  if (count >= enough) return Coverage::kWhole;
  const bool has_centre = std::distance(lines.lower_bound(-kCalibrationLines / 2),
                                        lines.lower_bound(kCalibrationLines / 2)) == kCalibrationLines;
  return has_centre || count * header_.acceleration >= enough ? Coverage::kAsStated : Coverage::kSparse;
}

CineVerdict CineEvidence::judge_first_run(const FrameHistory& history) const {
  using End = FrameHistory::End;
  const bool has_phases = header_.last_phase > 0 || history.end == End::kNextPhase;
  if (history.end == End::kNextRepetition) return CineVerdict::kFrames;
  if (has_phases && history.last_average < header_.last_average) return CineVerdict::kOpen;
  // Siemens states segments for real-time scans too, so they alone prove nothing.
  const bool lacks_segments = has_phases && history.last_segment < header_.last_segment;
  bool is_in_doubt = coverage_ == Coverage::kOuterBand;
  if (coverage_ == Coverage::kAsStated) is_in_doubt = lacks_segments && history.next_phase_repeats_path;
  if (coverage_ == Coverage::kSparse) is_in_doubt = lacks_segments || history.next_phase_repeats_path;
  if (coverage_ == Coverage::kCentreBand) is_in_doubt = has_phases;
  return is_in_doubt ? CineVerdict::kOpen : CineVerdict::kFrames;
}

CineVerdict CineEvidence::judge_next_beat(const KspaceFrame& run, const FrameHistory& history) const {
  constexpr int kMostRejectedBeats = 4;
  if (beat_.runs < 2) return CineVerdict::kFrames;
  const bool is_new_path = !is_same_path(positions_of(run.kspace, 0), beat_.first_path);
  if (run.label.repetition != beat_.repetition) {
    if (!is_band() || !is_new_path) return CineVerdict::kFrames;
    fail(
        "the scan looks like a segmented cine whose repetition counter counts heartbeats; count them as "
        "segments, or set cine=real-time if each phase of a beat is a frame");
  }
  if (history.last_average != beat_.average) return CineVerdict::kSegments;
  if (coverage_ == Coverage::kWhole) return CineVerdict::kFrames;
  const bool is_new_segment = beat_.has_one_segment && history.first_segment != beat_.segment;
  if (coverage_ == Coverage::kAsStated) {
    return is_new_path && is_new_segment && beat_.phases_repeat_path ? CineVerdict::kSegments
                                                                     : CineVerdict::kFrames;
  }
  if (is_new_path && (is_band() || beat_.phases_repeat_path || is_new_segment)) return CineVerdict::kSegments;
  // After an irregular heartbeat, a scanner acquires the same segment again.
  const bool may_be_repeated = !is_new_path && (is_band() || header_.last_segment > 0);
  return may_be_repeated && beats_ < kMostRejectedBeats ? CineVerdict::kOpen : CineVerdict::kFrames;
}

}  // namespace tactus::io
