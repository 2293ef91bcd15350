#include "io/ingest/slices/simultaneous_slices.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>
#include <utility>

#include "io/fail.hpp"
#include "io/ingest/kspace_rows.hpp"
#include "io/ingest/slice_geometry.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

int checked_count(const mrd::ScanHeader& header, const SourceOptions& options) {
  const int count = simultaneous_slices_of(header, options.readouts);
  if (count > SimultaneousSlices::kMostSlices) {
    fail(
        "the header describes {} simultaneous slices (multiband), above the limit of {}; separate them first",
        count, SimultaneousSlices::kMostSlices);
  }
  if (header.encoded.partitions > count && header.last_partition >= count)
    fail("the scan has {} simultaneous slabs (multiband) of several slices each, which is not supported",
         count);
  if (options.joins_encodings) {
    fail<UsageError>(
        "the scan has simultaneous slices (multiband), whose echoes and sets cannot be taken together; use a "
        "protocol that takes each by itself, such as nlinv");
  }
  return count;
}

std::vector<std::vector<float>> checked_offsets_mm(const mrd::ScanHeader& header,
                                                   const ReadoutOptions& options, int count) {
  if (options.slice_spacing_mm == 0) fail<UsageError>("slice_spacing_mm must not be 0");
  if (options.slice_spacing_mm) return {evenly_spaced_mm(count, *options.slice_spacing_mm)};
  const std::vector<std::vector<float>>& lists = header.slice_offsets_mm;
  if (lists.empty() && options.simultaneous_slices == 0) {
    fail(
        "the header names {0} simultaneous slices (multiband), but tells neither their places (dZ) nor their "
        "phases; if slice s has the phase exp(-2 pi i p s / {0}) in partition p, set slice_spacing_mm",
        count);
  }
  const bool has_geometry = header.recon.field_of_view_mm[0] > 0 || header.encoded.field_of_view_mm[0] > 0;
  const auto fits = [&](const std::vector<float>& list) {
    return std::ssize(list) == count &&
           std::ranges::all_of(list, [](float mm) { return std::abs(mm) < kMaxDistanceMm; }) &&
           (!has_geometry || std::ssize(std::set(list.begin(), list.end())) == count);
  };
  if (lists.empty() || !std::ranges::all_of(lists, fits)) {
    fail(
        "the header's multiband lacks a dZ of its own for each of {} simultaneous slices; set "
        "slice_spacing_mm",
        count);
  }
  if (std::ssize(lists) - 1 != header.last_slice && std::ranges::count(lists, lists[0]) < std::ssize(lists)) {
    fail(
        "the header's multiband has {} different spacings, which is not one for each slice counter; set "
        "slice_spacing_mm",
        lists.size());
  }
  return lists;
}

/// ISMRMRD gives deltaKz no unit. Each of the usual ones is known by its value for the usual step.
int partition_step(double delta_kz, int count, double spacing_mm) {
  const auto is_near = [](double value, double nominal) { return std::abs(value / nominal - 1) < 0.02; };
  const double steps = std::abs(delta_kz) * count;
  const int sign = delta_kz < 0 ? count - 1 : 1;
  if (delta_kz == 0 || is_near(steps, count)) return sign;
  if (steps < count && is_near(steps, std::round(steps))) return sign * static_cast<int>(std::round(steps));
  for (const double length : {1.0, spacing_mm, spacing_mm / 1000}) {
    const double all_steps = steps * std::abs(length);
    // If the slices descend, the usual step per length is negative.
    if (is_near(all_steps, 1) || is_near(all_steps, 2 * std::numbers::pi)) return length < 0 ? 1 : sign;
  }
  fail(
      "the header's multiband has a deltaKz of {0:.4g}, but the phases of {1} simultaneous slices must step "
      "by a multiple of 1/{1} turn; if they step by 1/{1}, set simultaneous_slices={1}",
      delta_kz, count);
}

}  // namespace

int simultaneous_slices_of(const mrd::ScanHeader& header, const ReadoutOptions& options) {
  return options.simultaneous_slices > 0 ? options.simultaneous_slices : header.simultaneous_slices;
}

std::vector<float> evenly_spaced_mm(int slices, float spacing_mm) {
  std::vector<float> offsets_mm(slices);
  for (int slice = 1; slice < slices; ++slice) offsets_mm[slice] = static_cast<float>(slice) * spacing_mm;
  return offsets_mm;
}

SimultaneousSlices::SimultaneousSlices(const mrd::ScanHeader& header, const SourceOptions& options)
    : count_(checked_count(header, options)),
      last_line_(header.last_line),
      offsets_mm_(checked_offsets_mm(header, options.readouts, count_)) {
  if (options.readouts.simultaneous_slices == 0)
    step_ = partition_step(header.delta_kz, count_, offsets_mm_[0][1] - offsets_mm_[0][0]);
}

void SimultaneousSlices::OpenFrame::add(const Readout& readout, int its_line) {
  if (readout.average > average) readouts = {};
  average = std::max<int>(average, readout.average);
  if (readout.average == average) ++readouts[readout.kind.partition];
  if (its_line != std::exchange(line, its_line)) readouts_of_line_before = std::exchange(readouts_of_line, 0);
  ++readouts_of_line;
}

bool SimultaneousSlices::looks_whole(const OpenFrame& open) const {
  const bool has_all_partitions = std::count(open.readouts.begin(), open.readouts.begin() + count_, 0) == 0;
  // Partitions that take turns have their first flag one turn before the last line.
  const bool has_turn_left =
      open.readouts_of_line < open.readouts_of_line_before || open.line + count_ - 1 == last_line_;
  return has_all_partitions && !has_turn_left;
}

void SimultaneousSlices::mark_frames(Readout& readout, int line) {
  const FrameLabel& label = readout.label;
  const int partition = readout.kind.partition;
  OpenFrame& open = open_[label.series];
  bool goes_on = open.repetition == label.repetition && open.phase == label.phase;
  if (open.flagged.any()) {
    goes_on = goes_on && !open.flagged[partition] && (readout.ends_frame || !open.has_ended);
    // Partitions that take turns end one after the other. Others begin only after a flag.
    if (!flags_each_partition_)
      flags_each_partition_ = goes_on && (readout.ends_frame || open.readouts[partition] == 0);
    goes_on = goes_on && *flags_each_partition_;
    readout.follows_frame = !goes_on && !open.has_ended;
  }
  if (!goes_on) open = {label.repetition, label.phase};
  open.add(readout, line);
  if (!readout.ends_frame) return;

  open.flagged.set(partition);
  if (open.has_ended) {
    readout.is_late = true;
    readout.ends_frame = false;
    return;
  }
  open.has_ended = flags_each_partition_.has_value()
                       ? !*flags_each_partition_ || std::cmp_equal(open.flagged.count(), count_)
                       : looks_whole(open);
  readout.ends_frame = open.has_ended;
}

Kspace SimultaneousSlices::lowest_partition(const Kspace& frame, const FrameHistory& history) const {
  const auto [lowest, highest] = std::ranges::minmax(history.kinds, {}, &ReadoutKind::partition);
  if (lowest.partition == highest.partition) {
    fail(
        "the first frame of {} simultaneous slices (multiband) has only one partition, so nothing tells the "
        "slices' phases; count those in kspace_encode_step_2, or set simultaneous_slices=1 for a single "
        "slice",
        count_);
  }
  std::vector<bool> is_kept;
  is_kept.reserve(history.kinds.size());
  for (const ReadoutKind& kind : history.kinds) is_kept.push_back(kind.partition == lowest.partition);
  Kspace kept = frame;
  keep_readouts(kept, is_kept);
  return kept;
}

void SimultaneousSlices::split(KspaceFrame& frame, const FrameHistory& history) const {
  const FrameLabel group = frame.label;
  if ((group.series.slice + 1U) * count_ > kMaxSeries)
    fail("the scan has more than {} slices; split it", kMaxSeries);
  Kspace& all = frame.kspace;
  const int samples = all.samples_per_readout;
  frame.further_encodings.resize(count_ - 1);
  for (int slice = 0; KspaceFrame * encoding : encodings_of(frame)) {
    encoding->label = group;
    encoding->label.series.slice = group.series.slice * count_ + slice;
    encoding->label.geometry = moved_along_normal(group.geometry, offsets_mm(group.series.slice)[slice]);
    encoding->reference = nullptr;
    encoding->dwell_time_us = frame.dwell_time_us;
    encoding->discarded_samples = frame.discarded_samples;
    if (slice++ == 0) continue;
    encoding->kspace.coils = all.coils;
    encoding->kspace.samples_per_readout = samples;
    encoding->kspace.trajectory.clear();
    encoding->kspace.data.clear();
  }
  // The first partition closes up in place, so that all storage serves the next frame again.
  const int values = samples * all.coils;
  int kept = 0;
  for (int readout = 0; readout < all.readouts(); ++readout) {
    if (const int partition = history.kinds[readout].partition; partition > 0) {
      append_readout(frame.further_encodings[partition - 1].kspace, positions_of(all, readout),
                     values_of(all, readout));
      continue;
    }
    if (kept < readout) {
      std::copy_n(&all.position(readout, 0), samples, &all.trajectory[kept * samples]);
      std::copy_n(&all.value(readout, 0, 0), values, &all.data[kept * values]);
    }
    ++kept;
  }
  all.trajectory.resize(kept * samples);
  all.data.resize(kept * values);
}

}  // namespace tactus::io
