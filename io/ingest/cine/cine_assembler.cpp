#include "io/ingest/cine/cine_assembler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "io/fail.hpp"
#include "io/ingest/kspace_rows.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

std::size_t held_bytes_of(const PhaseRun& run) { return sizeof(PhaseRun) + size_bytes(run.frame.kspace); }

}  // namespace

CineAssembler::CineAssembler(const mrd::ScanHeader& header, const ReadoutOptions& options, Notes& notes)
    : notes_(notes), header_(header.encoding()), stated_phases_(header.retro_gated_images) {
  if (options.per_frame > 0) return;
  if (options.cine == CineMode::kAuto) evidence_.emplace(header_, stated_phases_ > 0);
  if (options.cine == CineMode::kSegmented) verdict_ = CineVerdict::kSegments;
}

bool CineAssembler::passes(KspaceFrame& run, FrameHistory& history, const ScanDescription& scan,
                           const FrameClock& clock) {
  const CineVerdict verdict = evidence_ ? evidence_->judge(run, history, scan, clock) : verdict_;
  if (verdict == CineVerdict::kFrames && undecided_.empty()) return true;
  thickness_mm_ = scan.field_of_view_mm[2];
  spacing_ = scan.cartesian;
  history.is_edited = true;  // other frames have grown since
  held_bytes_ += held_bytes_of(undecided_.emplace_back(PhaseRun{std::move(run), std::move(history)}));
  act_on_verdict(verdict);
  if (held_bytes_ > kMaxKspaceBytes) {
    fail(
        "the heartbeats of a segmented cine exceed {} MiB of k-space before a slice is complete; split the "
        "scan, or set cine=real-time if each phase of a beat is a frame",
        kMaxKspaceBytes / kMebibyte);
  }
  return false;
}

void CineAssembler::act_on_verdict(CineVerdict verdict) {
  // The wait for the second frame is too short to mention.
  if (verdict_ == CineVerdict::kOpen && verdict == CineVerdict::kFrames && undecided_.size() > 2) {
    notes_.say(
        fmt::format("the first {} frames waited, since the scan might have been a segmented cine; "
                    "cine=real-time avoids the wait",
                    undecided_.size()));
  }
  verdict_ = verdict;
  for (; verdict_ == CineVerdict::kSegments && !undecided_.empty(); undecided_.pop_front())
    add_segment(std::move(undecided_.front()));
}

void CineAssembler::end_slice(OpenSlice& slice) {
  for (const PhaseRun& run : slice.runs) held_bytes_ -= held_bytes_of(run);
  SegmentedCine cine(std::move(slice.runs), stated_phases_, thickness_mm_);
  if (!cine.is_whole(header_, spacing_)) {
    has_incomplete_slice_ = true;
    return notes_.count(fmt::format("cines of slice {} that lack heartbeats left out", slice.number));
  }
  has_whole_slice_ = true;
  cine.drop_irregular_beats();
  ended_.push_back(std::move(cine));
}

template <class Condition>
void CineAssembler::end_slices(Condition has_ended) {
  for (auto slice = open_.begin(); slice != open_.end();) {
    if (!has_ended(*slice)) {
      ++slice;
      continue;
    }
    end_slice(*slice);
    slice = open_.erase(slice);
  }
}

void CineAssembler::add_segment(PhaseRun run) {
  const FrameLabel label = run.frame.label;
  const int number = label.series.slice;
  end_slices([&](const OpenSlice& slice) {
    const auto series = slice.series.find(label.series);
    return series != slice.series.end() && series->second.repetition != label.repetition;
  });
  if (std::ranges::find(open_, number, &OpenSlice::number) == open_.end()) {
    end_slices([&](const OpenSlice& slice) { return is_in_last_beat(slice); });
    open_.push_back({number});
  }
  OpenSlice& slice = *std::ranges::find(open_, number, &OpenSlice::number);
  Progress& progress = slice.series[label.series];
  if (progress.runs > 0 && label.phase <= progress.phase)
    progress.was_flagged = std::exchange(progress.is_flagged, false);
  if (progress.runs == 0 || label.phase <= progress.phase) {
    if (run.history.last_average != progress.average) progress.readouts_of_first_phase = 0;
    progress.readouts_of_first_phase += run.frame.kspace.readouts();
  }
  const bool is_flagged = run.history.end == FrameHistory::End::kFlag;
  progress.is_flagged = progress.is_flagged || is_flagged;
  progress.phase = label.phase;
  progress.segment =
      // Some scanners count segments within a beat.
      std::min(run.history.first_segment, run.history.last_segment);
  progress.average = run.history.last_average;
  progress.repetition = label.repetition;
  const int runs = ++progress.runs;
  slice.runs.push_back(std::move(run));

  // Only the header tells that no later phase follows.
  if (is_flagged && header_.last_phase > 0 && label.phase == header_.last_phase && is_in_last_beat(slice) &&
      std::ranges::all_of(slice.series, [&](const auto& series) { return series.second.runs == runs; }))
    end_slices([&](const OpenSlice& other) { return other.number == number; });
}

bool CineAssembler::is_in_last_beat(const OpenSlice& slice) const {
  if (std::ssize(slice.series) < (1.0 + header_.last_set) * (1.0 + header_.last_contrast)) return false;
  return std::ranges::any_of(slice.series, [&](const auto& series) {
    const Progress& progress = series.second;
    const bool has_all_lines =
        header_.last_line > header_.first_line &&
        progress.readouts_of_first_phase == 1.0 + header_.last_line - header_.first_line;
    const bool has_all_segments =
        header_.last_segment > 0 ? progress.segment == header_.last_segment : has_all_lines;
    return progress.average >= header_.last_average &&
           (has_all_segments || (progress.is_flagged && !progress.was_flagged));
  });
}

void CineAssembler::flush() {
  if (evidence_ && verdict_ == CineVerdict::kOpen) act_on_verdict(evidence_->last_verdict());
  end_slices([](const OpenSlice& /*slice*/) { return true; });
  if (has_incomplete_slice_ && !has_whole_slice_) {
    fail(
        "no slice of the segmented cine has all its heartbeats, so the scan was stopped or has lost "
        "readouts; "
        "repeat it, or set cine=real-time if each phase of a beat is a frame");
  }
}

bool CineAssembler::pop(KspaceFrame& frame, FrameHistory& history) {
  for (; !ended_.empty(); ended_.pop_front()) {
    if (ended_.front().next(frame, history)) return true;
  }
  if (verdict_ != CineVerdict::kFrames || undecided_.empty()) return false;
  held_bytes_ -= held_bytes_of(undecided_.front());
  frame = std::move(undecided_.front().frame);
  history = std::move(undecided_.front().history);
  undecided_.pop_front();
  return true;
}

}  // namespace tactus::io
