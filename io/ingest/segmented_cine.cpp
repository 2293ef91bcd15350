#include "io/ingest/segmented_cine.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/fail.hpp"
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
  const int usual_phases = lengths[(lengths.size() - 1) / 2];
  for (Series& series : series_) drop_irregular_beats(series.beats, usual_phases);
  first_phase_ = series_.front().beats.front().front().frame.label.phase;
  phases_ = stated_phases > 0 ? stated_phases : usual_phases;
  if (phases_ > kMostCinePhases) {
    fail("the cine has {} heart phases, above the limit of {}; if it is not segmented, set cine=real-time",
         phases_, kMostCinePhases);
  }
}

/// Such a beat may go only if the scanner has acquired its segment again.
void SegmentedCine::drop_irregular_beats(std::vector<Beat>& beats, int usual_phases) {
  const auto is_irregular = [&](const Beat& beat) {
    return 3 * phases_of(beat) < 2 * usual_phases - 2 || 2 * phases_of(beat) > 3 * usual_phases + 2;
  };
  const auto path_of = [](const Beat& beat) { return positions_of(beat.front().frame.kspace, 0); };
  for (const Beat& beat : beats) {
    if (!is_irregular(beat) || std::ranges::any_of(beats, [&](const Beat& other) {
          return !is_irregular(other) && is_same_path(path_of(beat), path_of(other));
        }))
      continue;
    fail(
        "a heartbeat of the segmented cine has {} phases where most have {}, and its segment was not "
        "acquired "
        "again; repeat the scan, or set cine=real-time if each phase of a beat is a frame",
        phases_of(beat), usual_phases);
  }
  std::erase_if(beats, is_irregular);
}

bool SegmentedCine::next(KspaceFrame& frame, FrameHistory& history) {
  const int phase = static_cast<int>(frames_given_ / series_.size());
  if (phase == phases_) return false;
  const Series& series = series_[frames_given_++ % series_.size()];
  frame.kspace = {series.beats.front().front().frame.kspace.coils, 0, {}, {}};
  history = {.is_cine = true, .is_edited = true};
  for (const Beat& beat : series.beats) append_phase(beat, phase, frame, history);
  frame.label.phase = first_phase_ + phase;
  return true;
}

void SegmentedCine::append_phase(const Beat& beat, int phase, KspaceFrame& frame,
                                 FrameHistory& history) const {
  const auto counter_of = [](const PhaseRun& run) -> double { return run.frame.label.phase; };
  // The middle of the phase lies at the same share of every beat.
  const double counter =
      std::clamp(counter_of(beat.front()) + (phase + 0.5) * phases_of(beat) / phases_ - 0.5,
                 counter_of(beat.front()), counter_of(beat.back()));
  const auto later = std::ranges::lower_bound(beat, counter, {}, counter_of);
  const auto earlier = counter_of(*later) == counter ? later : later - 1;
  const float share =
      later == earlier ? 0 : (counter - counter_of(*earlier)) / (counter_of(*later) - counter_of(*earlier));
  const PhaseRun& nearer = share > 0.5F ? *later : *earlier;
  const Kspace& near = nearer.frame.kspace;
  const Kspace& far = (share > 0.5F ? earlier : later)->frame.kspace;
  const float far_weight = std::min(share, 1 - share);

  const SliceGeometry& plane = nearer.frame.label.geometry;
  if (frame.kspace.readouts() == 0) {
    const FrameLabel& from = earlier->frame.label;
    const FrameLabel& to = later->frame.label;
    frame.label = from;
    frame.label.acquisition_time_stamp =
        stamp_between(from.acquisition_time_stamp, to.acquisition_time_stamp, share);
    frame.label.physiology_time_stamp[0] =
        stamp_between(from.physiology_time_stamp[0], to.physiology_time_stamp[0], share);
  } else if (is_another_plane(history.last_plane, plane, thickness_mm_)) {
    ++history.plane_changes;
  }
  history.last_plane = plane;
  history.plane_changes += nearer.history.plane_changes;
  history.last_readout = std::max(history.last_readout, nearer.history.last_readout);
  history.kinds.insert(history.kinds.end(), nearer.history.kinds.begin(), nearer.history.kinds.end());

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
