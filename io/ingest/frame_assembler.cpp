#include "io/ingest/frame_assembler.hpp"

#include <algorithm>
#include <utility>

#include "io/fail.hpp"
#include "io/ingest/kspace_rows.hpp"
#include "io/ingest/slice_geometry.hpp"
#include "io/limits.hpp"

namespace tactus::io {

void FrameAssembler::push(const Readout& readout) {
  ++readouts_;
  Series& series = series_of(readout.label.series);
  if (readout.is_late) return leave_out(series, readout);
  if (series.open != nullptr && readout.follows_frame) end_by_flag(series);
  if (series.open != nullptr) {
    const KspaceFrame& open = series.open->frame;
    if (open.label.repetition != readout.label.repetition) {
      end_frame(series, FrameHistory::End::kNextRepetition);
    } else if (open.label.phase != readout.label.phase) {
      series.open->history.next_phase_repeats_path =
          is_same_path(positions_of(open.kspace, 0), readout.positions);
      end_frame(series, FrameHistory::End::kNextPhase);
    }
  }
  append(series.open != nullptr ? *series.open : begin_frame(series, readout), readout);
  ++series.readouts;
  series.has_flags = series.has_flags || readout.ends_frame;
  if (readout.ends_frame) end_by_flag(series);
}

void FrameAssembler::append(AssembledFrame& queued, const Readout& readout) {
  Kspace& kspace = queued.frame.kspace;
  queued_bytes_ += size_bytes_with(kspace, readout.values.samples) - size_bytes(kspace);
  if (queued_bytes_ > kMaxKspaceBytes) {
    fail(
        "no frame ends within {} MiB of k-space; mark frames by the repetition counter or the last-in-slice "
        "flag",
        kMaxKspaceBytes / kMebibyte);
  }
  FrameHistory& history = queued.history;
  const bool knows_both_planes =
      std::exchange(queued.has_orientation, readout.has_orientation) && readout.has_orientation;
  if (knows_both_planes && is_another_plane(history.last_plane, readout.label.geometry, thickness_mm_)) {
    ++history.plane_changes;
    if (!overlaps(history.last_plane, readout.label.geometry, thickness_mm_)) history.leaves_slice = true;
    history.readouts_before_change = kspace.readouts();
  }
  // A reference scan may come long before the image, and must not lend it its time.
  if (!readout.kind.may_be_reference && !std::exchange(queued.has_image_data, true))
    queued.frame.label = readout.label;
  take_timing(queued.frame, readout.dwell_time_us, readout.discarded_samples);
  history.last_plane = readout.label.geometry;
  history.has_averages = history.has_averages || readout.average != history.last_average;
  history.last_average = readout.average;
  history.last_segment = readout.segment;
  history.last_readout = readout.number;
  history.kinds.push_back(readout.kind);
  queued.last_readout = readouts_;
  append_readout(kspace, readout.positions, readout.values);
}

void FrameAssembler::end_by_flag(Series& series) {
  end_companions(series, series.open->frame.label);
  end_frame(series, FrameHistory::End::kFlag);
}

/// Scanners flag only the last echo, set or slice. Those that began before it and are as long end with it.
void FrameAssembler::end_companions(const Series& flagged, const FrameLabel& label) {
  for (auto& [key, other] : series_) {
    if (other.open == nullptr || other.latest_start >= flagged.latest_start) continue;
    const FrameLabel& own = other.open->frame.label;
    if (own.repetition != label.repetition || own.phase != label.phase) continue;
    if (other.readouts == flagged.readouts) {
      end_frame(other, FrameHistory::End::kFlag);
      other.ended_with = &flagged;
    } else if (has_partitions_ && !other.has_flags && other.latest_start < flagged.earlier_start &&
               other.open->last_readout > flagged.earlier_start && other.readouts > flagged.readouts) {
      fail(
          "contrast {}, set {} of these simultaneous slices has no flags, and those of the others do not "
          "tell where its frames end; count the frames in repetition, or set spokes_per_frame",
          key.contrast, key.set);
    }
  }
}

/// The echoes that have ended with the readout's frame are as late, and would begin their next frame with it.
void FrameAssembler::leave_out(Series& series, const Readout& late) {
  ++series.readouts;
  for (auto& [key, other] : series_) {
    if (other.ended_with != &series || other.open == nullptr) continue;
    queued_bytes_ -= size_bytes(other.open->frame.kspace);
    const auto stray = std::ranges::find_if(queue_, [open = other.open](auto& one) { return &one == open; });
    spare_.splice(spare_.begin(), queue_, stray);
    other.open = nullptr;
    other.latest_start = other.earlier_start;
  }
  end_companions(series, late.label);
}

void FrameAssembler::flush() {
  for (auto& [key, series] : series_) end_frame(series);
}

bool FrameAssembler::pop(KspaceFrame& frame, FrameHistory& history) {
  if (queue_.empty() || !queue_.front().ended) return false;
  std::swap(frame, queue_.front().frame);
  std::swap(history, queue_.front().history);
  queued_bytes_ -= size_bytes(frame.kspace);
  spare_.splice(spare_.begin(), queue_, queue_.begin());
  return true;
}

const Kspace* FrameAssembler::queued_frame(const SeriesKey& series) const {
  const auto found =
      std::ranges::find_if(queue_, [&](const auto& one) { return one.frame.label.series == series; });
  if (found == queue_.end() || std::ranges::any_of(found->history.kinds, &ReadoutKind::may_be_reference))
    return nullptr;
  return &found->frame.kspace;
}

FrameAssembler::Series& FrameAssembler::series_of(const SeriesKey& key) {
  if (series_.size() == kMaxSeries && !series_.contains(key)) {
    fail("the scan has more than {} slices, contrasts and sets; split it", kMaxSeries);
  }
  return series_[key];
}

FrameAssembler::AssembledFrame& FrameAssembler::begin_frame(Series& series, const Readout& readout) {
  // A series that stayed silent for two whole frames of this one is over. Left open, it would hold up all
  // others.
  for (auto& [key, other] : series_) {
    if (other.open != nullptr && other.open->last_readout < series.earlier_start) end_frame(other);
  }
  series.earlier_start = std::exchange(series.latest_start, readouts_);

  if (spare_.empty()) spare_.emplace_back();
  queue_.splice(queue_.end(), spare_, spare_.begin());
  AssembledFrame& queued = queue_.back();
  queued.ended = false;
  queued.has_image_data = false;
  queued.frame.label = readout.label;
  queued.history.kinds.clear();
  queued.history = {.kinds = std::move(queued.history.kinds),
                    .first_segment = readout.segment,
                    .last_average = readout.average,
                    .last_plane = readout.label.geometry};
  Kspace& kspace = queued.frame.kspace;
  kspace.coils = readout.values.coils;
  kspace.samples_per_readout = 0;
  kspace.trajectory.clear();
  kspace.data.clear();
  series.open = &queued;
  series.readouts = 0;
  return queued;
}

void FrameAssembler::end_frame(Series& series, FrameHistory::End end) {
  if (series.open == nullptr) return;
  series.open->history.end = end;
  series.ended_with = nullptr;
  std::exchange(series.open, nullptr)->ended = true;
}

}  // namespace tactus::io
