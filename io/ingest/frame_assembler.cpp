#include "io/ingest/frame_assembler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "io/fail.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

std::size_t size_bytes(const Kspace& kspace, int readouts, int samples_per_readout) {
  return (sizeof(KPoint) + sizeof(Complex) * kspace.coils) * readouts * samples_per_readout;
}

std::size_t size_bytes(const Kspace& kspace) {
  return size_bytes(kspace, kspace.readouts(), kspace.samples_per_readout);
}

template <class Value>
void append_row(std::vector<Value>& rows, std::span<const Value> row, int width, Value padding) {
  rows.insert(rows.end(), row.begin(), row.end());
  rows.insert(rows.end(), width - row.size(), padding);
}

template <class Value>
void widen_rows(std::vector<Value>& rows, int width, int new_width, Value padding) {
  if (rows.empty()) return;
  std::vector<Value> wide;
  for (std::size_t start = 0; start < rows.size(); start += width) {
    append_row<Value>(wide, std::span(rows).subspan(start, width), new_width, padding);
  }
  rows = std::move(wide);
}

/// Motion correction moves a slice far less than this within a frame.
bool is_another_plane(const SliceGeometry& first, const SliceGeometry& later) {
  constexpr float kApartMm = 2;
  constexpr float kCosineApart = 0.99F;
  float distance_mm = 0;
  float along = 0;
  float squared_length = 0;
  for (int axis = 0; axis < 3; ++axis) {
    distance_mm += (later.position_mm[axis] - first.position_mm[axis]) * first.slice_direction[axis];
    along += later.slice_direction[axis] * first.slice_direction[axis];
    squared_length += first.slice_direction[axis] * first.slice_direction[axis];
  }
  return std::abs(distance_mm) > kApartMm || std::abs(along) < kCosineApart * squared_length;
}

}  // namespace

void FrameAssembler::push(const Readout& readout) {
  ++readouts_;
  Series& series = series_of(readout.label.series);
  if (series.open != nullptr) {
    const FrameLabel& label = series.open->frame.label;
    const bool same_repetition = label.repetition == readout.label.repetition;
    if (same_repetition && readout.label.phase < label.phase) {
      notes_.say(
          "the cardiac phases start over; each run of one phase is a frame, and segments are not merged");
    }
    if (!same_repetition || label.phase != readout.label.phase) end_frame(series);
  }
  Slot& slot = series.open != nullptr ? *series.open : begin_frame(series, readout);
  slot.last_readout = readouts_;
  if (is_another_plane(slot.frame.label.geometry, readout.label.geometry))
    notes_.say("a frame mixes readouts of different planes; if they are slices, give each its slice counter");

  Kspace& kspace = slot.frame.kspace;
  make_room(kspace, readout.values.samples);
  append_row(kspace.trajectory, readout.positions, kspace.samples_per_readout, kNoPosition);
  for (int coil = 0; coil < kspace.coils; ++coil) {
    append_row(kspace.data, readout.values.coil(coil), kspace.samples_per_readout, Complex{});
  }
  if (!readout.ends_frame) return;
  end_companions(series);
  end_frame(series);
}

/// Scanners flag only the last echo, set or slice. Those that began before it and are as long end with it.
void FrameAssembler::end_companions(const Series& flagged) {
  const KspaceFrame& last = flagged.open->frame;
  for (auto& [key, other] : series_) {
    if (other.open == nullptr || other.latest_start >= flagged.latest_start) continue;
    const KspaceFrame& frame = other.open->frame;
    if (frame.kspace.readouts() == last.kspace.readouts() &&
        frame.label.repetition == last.label.repetition && frame.label.phase == last.label.phase)
      end_frame(other);
  }
}

void FrameAssembler::flush() {
  for (auto& [key, series] : series_) end_frame(series);
}

bool FrameAssembler::pop(KspaceFrame& frame) {
  if (queue_.empty() || !queue_.front().ended) return false;
  std::swap(frame, queue_.front().frame);
  queued_bytes_ -= size_bytes(frame.kspace);
  spare_.splice(spare_.begin(), queue_, queue_.begin());
  return true;
}

FrameAssembler::Series& FrameAssembler::series_of(const SeriesKey& key) {
  if (series_.size() == kMaxSeries && !series_.contains(key)) {
    fail("the scan has more than {} slices, contrasts and sets; split it", kMaxSeries);
  }
  return series_[key];
}

FrameAssembler::Slot& FrameAssembler::begin_frame(Series& series, const Readout& readout) {
  // A series that stayed silent for two whole frames of this one is over. Left open, it would hold up all
  // others.
  for (auto& [key, other] : series_) {
    if (other.open != nullptr && other.open->last_readout < series.earlier_start) end_frame(other);
  }
  series.earlier_start = std::exchange(series.latest_start, readouts_);

  if (spare_.empty()) spare_.emplace_back();
  queue_.splice(queue_.end(), spare_, spare_.begin());
  Slot& slot = queue_.back();
  slot.ended = false;
  slot.frame.label = readout.label;
  Kspace& kspace = slot.frame.kspace;
  kspace.coils = readout.values.coils;
  kspace.samples_per_readout = 0;
  kspace.trajectory.clear();
  kspace.data.clear();
  series.open = &slot;
  return slot;
}

void FrameAssembler::end_frame(Series& series) {
  if (series.open != nullptr) std::exchange(series.open, nullptr)->ended = true;
}

/// Accounts for one more readout, and pads the earlier ones if it is longer.
void FrameAssembler::make_room(Kspace& kspace, int samples) {
  const int width = std::max(kspace.samples_per_readout, samples);
  queued_bytes_ += size_bytes(kspace, kspace.readouts() + 1, width) - size_bytes(kspace);
  if (queued_bytes_ > kMaxKspaceBytes) {
    fail(
        "no frame ends within {} MiB of k-space; mark frames by the repetition counter or the last-in-slice "
        "flag",
        kMaxKspaceBytes / kMebibyte);
  }
  if (width == kspace.samples_per_readout) return;
  widen_rows(kspace.trajectory, kspace.samples_per_readout, width, kNoPosition);
  widen_rows(kspace.data, kspace.samples_per_readout, width, Complex{});
  kspace.samples_per_readout = width;
}

}  // namespace tactus::io
