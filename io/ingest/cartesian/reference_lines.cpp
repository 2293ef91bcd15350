#include "io/ingest/cartesian/reference_lines.hpp"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

#include "io/fail.hpp"
#include "io/ingest/kspace_rows.hpp"
#include "io/ingest/slices/slice_references.hpp"
#include "kernels/range.hpp"

namespace tactus::io {
namespace {

constexpr int kHalfOfLines = KspaceFrame::kReferenceLines / 2;
constexpr int kFewestAdjacentLines = 8;
/// The mean hides motion between the lines, and still follows the coils as the patient breathes.
constexpr int kMeanFrames = 4;
constexpr int kMostFramesWithoutNews = 4;

using CentralLines = std::bitset<KspaceFrame::kReferenceLines>;

/// Counts from 0 at the first of the central lines, and returns nothing for any other line.
std::optional<int> central_line(const Kspace& frame, int readout, CartesianSpacing spacing) {
  const std::span<const KPoint> positions = positions_of(frame, readout);
  const auto found = std::ranges::find_if(positions, [](KPoint k) { return !std::isnan(k.y); });
  if (found == positions.end()) return std::nullopt;
  const float line = std::round(found->y / spacing.y) + kHalfOfLines;
  return line >= 0 && line < KspaceFrame::kReferenceLines ? std::optional(static_cast<int>(line))
                                                          : std::nullopt;
}

CentralLines central_lines(const Kspace& frame, CartesianSpacing spacing) {
  CentralLines present;
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    if (const std::optional<int> line = central_line(frame, readout, spacing)) present.set(*line);
  }
  return present;
}

template <class Lines>
CentralLines keys_of(const Lines& lines) {
  CentralLines present;
  for (const auto& [number, line] : lines) present.set(number);
  return present;
}

/// Returns the lines around the centre that leave no gap.
Range adjacent_lines(const CentralLines& lines) {
  Range run{kHalfOfLines, kHalfOfLines};
  while (run.begin > 0 && lines[run.begin - 1]) --run.begin;
  while (run.end < KspaceFrame::kReferenceLines && lines[run.end]) ++run.end;
  return run;
}

bool has_adjacent_lines(const CentralLines& lines) {
  const int adjacent = adjacent_lines(lines).size();
  return adjacent >= kFewestAdjacentLines || (adjacent > 1 && adjacent == static_cast<int>(lines.count()));
}

template <class Lines>
bool serves(const Lines& lines) {
  return has_adjacent_lines(keys_of(lines));
}

/// Returns the greatest common divisor of the lines' distances.
int common_step(const CentralLines& lines) {
  int step = 0;
  std::optional<int> first;
  for (int line = 0; line < KspaceFrame::kReferenceLines; ++line) {
    if (!lines[line]) continue;
    if (!first) first = line;
    step = std::gcd(step, line - *first);
  }
  return step;
}

[[noreturn]] void refuse_folded(const SeriesKey& series, int step) {
  fail(
      "the lines of slice {} are {} apart, and neither calibration lines, an earlier reference scan nor "
      "later frames fill the gaps, so the image cannot be unfolded; export the scan with its reference "
      "before the images, or see it folded with --protocol gridding",
      series.slice, step);
}

[[noreturn]] void refuse_mixed_slices() {
  fail(
      "the centre of k-space is not sampled in all partitions of the simultaneous slices (multiband), and "
      "neither an earlier reference scan of each slice nor later frames make up for it, so the slices cannot "
      "be separated; export the scan with its single-band references before the images");
}

/// Returns n if the central samples lie on a lattice of every nth point, as in a checkerboard. The frame must
/// have adjacent lines.
long lattice_step(const Kspace& frame, CartesianSpacing spacing) {
  std::vector<std::pair<long, long>> points;
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    const std::optional<int> line = central_line(frame, readout, spacing);
    if (!line) continue;
    for (const KPoint k : positions_of(frame, readout)) {
      if (!(std::abs(k.x / spacing.x) < kHalfOfLines)) continue;
      const long column = std::lround(k.x / spacing.x);
      if (!points.empty() && points.back() == std::pair<long, long>(column - 1, *line)) return 1;
      points.emplace_back(column, *line);
    }
  }
  // The area of the lattice's cell divides that of every parallelogram between its points.
  long area = 0;
  for (const auto& [x, y] : points) {
    const auto [x0, y0] = points.front();
    for (const auto& [u, v] : points) area = std::gcd(area, (x - x0) * (v - y0) - (y - y0) * (u - x0));
    if (area == 1) break;
  }
  return area;
}

void refuse_folded_points(const KspaceFrame& frame, CartesianSpacing spacing) {
  const long step = lattice_step(frame.kspace, spacing);
  if (step <= 1) return;
  fail(
      "slice {} has only one in {} points of k-space, evenly spaced even at the centre, so the image cannot "
      "be unfolded; sample the centre fully, or see it folded with --protocol gridding",
      frame.label.series.slice, step);
}

}  // namespace

bool has_calibration_lines(const Kspace& frame, CartesianSpacing spacing) {
  return has_adjacent_lines(central_lines(frame, spacing));
}

ReferenceLines::History& ReferenceLines::history_of(const KspaceFrame& frame) {
  History& history = histories_[{frame.label.series, frame.plane.index}];
  if (history.plane_serial != frame.plane.serial) history = {frame.plane.serial};
  return history;
}

bool ReferenceLines::add_to_mean(const Kspace& frame, CartesianSpacing spacing, int memory,
                                 History& history) {
  const std::size_t known_lines = history.mean.size();
  add(frame, spacing, memory, history.mean);
  // One new line may only have been lost before.
  if (known_lines > 0 && history.mean.size() > known_lines + 1) history.is_interleaved = true;
  return history.mean.size() > known_lines;
}

void ReferenceLines::foresee(const KspaceFrame& frame, CartesianSpacing spacing) {
  for (int index = 0; index < frame.encodings(); ++index) {
    const KspaceFrame& encoding = frame.encoding(index);
    if (frame.encodings() > 1 || !has_calibration_lines(encoding.kspace, spacing))
      add_to_mean(encoding.kspace, spacing, std::numeric_limits<int>::max(), history_of(encoding));
  }
}

void ReferenceLines::attach(KspaceFrame& frame, CartesianSpacing spacing) {
  History& history = history_of(frame);
  Folding& folding = foldings_[frame.label.series];
  const int coils = frame.kspace.coils;
  frame.is_interleaved = history.is_interleaved;
  if (has_calibration_lines(frame.kspace, spacing)) {
    refuse_folded_points(frame, spacing);
    folding.has_unfolded = true;
    add(frame.kspace, spacing, 1, history.own);
    // A series keeps its kind of solver.
    frame.reference = history.needs_reference ? as_kspace(history.own, coils) : nullptr;
    return;
  }

  const bool has_new_lines = add_to_mean(frame.kspace, spacing, kMeanFrames, history);
  frame.is_interleaved = history.is_interleaved;
  take_separate(frame, spacing, history);
  const Lines* best = best_lines(frame, history);
  frame.reference = best != nullptr ? as_kspace(*best, coils) : nullptr;
  history.needs_reference = best != nullptr;
  if (best == nullptr) return watch_folding(frame, spacing, history, has_new_lines);
  folding.has_unfolded = true;
}

void ReferenceLines::attach_to_slices(KspaceFrame& frame, CartesianSpacing spacing) {
  // The solver itself finds the coils from so few lines (Rosenzweig et al., MRM 79:2057, 2018).
  constexpr int kFewestLinesOfPartition = 4;
  const std::vector<KspaceFrame*> slices = encodings_of(frame);
  const auto all = [&](const auto& holds) {
    return std::ranges::all_of(slices, [&](const KspaceFrame* one) { return holds(*one, history_of(*one)); });
  };
  const auto all_have = [&](int lines) {
    return all([&](const KspaceFrame& one, const History& /*history*/) {
      return adjacent_lines(central_lines(one.kspace, spacing)).size() >= lines;
    });
  };
  const auto all_serve = [&](Lines History::*lines) {
    return all([&](const KspaceFrame& /*one*/, const History& history) { return serves(history.*lines); });
  };
  const bool is_calibrated = all_have(kFewestAdjacentLines);
  bool has_new_lines = false;
  for (const KspaceFrame* slice : slices) {
    History& history = history_of(*slice);
    take_separate(*slice, spacing, history);
    if (is_calibrated) add(slice->kspace, spacing, 1, history.own);
    if (!is_calibrated && slice->kspace.readouts() > 0)
      has_new_lines = add_to_mean(slice->kspace, spacing, kMeanFrames, history) || has_new_lines;
    frame.is_interleaved = frame.is_interleaved || history.is_interleaved;
  }

  History& first = history_of(frame);
  Lines History::*best = nullptr;
  if (is_calibrated) {
    if (first.needs_reference) best = &History::own;
  } else if (all_serve(&History::mean)) {
    best = &History::mean;
  } else if (all(has_near_separate)) {
    best = &History::separate;
  } else if (all_serve(&History::own)) {
    best = &History::own;
  }
  first.needs_reference = best != nullptr;
  for (KspaceFrame* slice : slices) {
    slice->is_interleaved = frame.is_interleaved;
    slice->reference = best != nullptr ? as_kspace(history_of(*slice).*best, frame.kspace.coils) : nullptr;
  }
  if (best != nullptr && best != &History::separate) separate_references(frame);

  Folding& folding = foldings_[frame.label.series];
  if (frame.reference || all_have(kFewestLinesOfPartition)) {
    folding.has_unfolded = true;
    return;
  }
  folding.has_mixed_slices = true;
  for (KspaceFrame* slice : slices) slice->label.is_folded = true;
  first.frames_without_news = has_new_lines ? 0 : first.frames_without_news + 1;
  if (first.frames_without_news > kMostFramesWithoutNews) refuse_mixed_slices();
  notes_.count(
      "frames whose slices are mixed, since they came before the lines had filled the centre of k-space");
}

void ReferenceLines::take_separate(const KspaceFrame& frame, CartesianSpacing spacing, History& history) {
  if (!frame.reference ||
      std::exchange(foldings_[frame.label.series].separate, frame.reference) == frame.reference)
    return;
  history.separate.clear();
  add(*frame.reference, spacing, 1, history.separate);
  history.separate_place = frame.label.geometry;
}

bool ReferenceLines::has_near_separate(const KspaceFrame& frame, const History& history) {
  constexpr PlaneDistance kOtherCoils{.mm = 25, .degrees = 15};
  return serves(history.separate) &&
         distance_between(history.separate_place, frame.label.geometry).over(kOtherCoils) <= 1;
}

const ReferenceLines::Lines* ReferenceLines::best_lines(const KspaceFrame& frame,
                                                        const History& history) const {
  if (serves(history.mean)) return &history.mean;
  if (has_near_separate(frame, history)) return &history.separate;
  if (serves(history.own)) return &history.own;
  for (const auto& [key, other] : histories_) {
    const bool shares_plane = key.first.slice == frame.label.series.slice &&
                              key.second == frame.plane.index && other.plane_serial == frame.plane.serial;
    if (shares_plane && serves(other.own)) return &other.own;
  }
  return nullptr;
}

/// Only lines at equal distances leave the image truly open. From any others the solver finds the coils.
void ReferenceLines::watch_folding(KspaceFrame& frame, CartesianSpacing spacing, History& history,
                                   bool has_new_lines) {
  Folding& folding = foldings_[frame.label.series];
  const int step = common_step(central_lines(frame.kspace, spacing));
  frame.label.is_folded = step > 1 || (history.is_interleaved && has_new_lines);
  if (step <= 1) {
    folding.has_unfolded = folding.has_unfolded || step == 1;
    return;
  }
  folding.step = step;
  history.frames_without_news = has_new_lines ? 0 : history.frames_without_news + 1;
  if (history.frames_without_news > kMostFramesWithoutNews) refuse_folded(frame.label.series, step);
  notes_.count("images that are folded, since they came before the lines had filled the centre of k-space");
}

void ReferenceLines::finish() const {
  for (const auto& [series, folding] : foldings_) {
    if (!folding.has_unfolded && folding.has_mixed_slices) refuse_mixed_slices();
    if (!folding.has_unfolded && folding.step > 0) refuse_folded(series, folding.step);
  }
}

void ReferenceLines::add(const Kspace& frame, CartesianSpacing spacing, int memory, Lines& lines) {
  const int samples = frame.samples_per_readout;
  const auto is_same_column = [](KPoint a, KPoint b) {
    return a.x == b.x || (std::isnan(a.x) && std::isnan(b.x));
  };
  std::erase_if(lines, [&](const auto& line) { return std::ssize(line.second.positions) != samples; });
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    const std::optional<int> number = central_line(frame, readout, spacing);
    if (!number) continue;
    Line& line = lines[*number];
    const std::span<const KPoint> positions = positions_of(frame, readout);
    const std::span<const Complex> values(&frame.value(readout, 0, 0), samples * frame.coils);
    if (memory == 1 || !std::ranges::equal(positions, line.positions, is_same_column)) {
      line.positions.assign(positions.begin(), positions.end());
      line.values.assign(values.begin(), values.end());
      line.count = 1;
      continue;
    }
    line.count = std::min(line.count + 1, memory);
    const float weight = 1.0F / static_cast<float>(line.count);
    std::ranges::transform(line.values, values, line.values.begin(), [weight](Complex mean, Complex value) {
      const Complex next = mean + (value - mean) * weight;
      return std::isfinite(next.re + next.im) ? next : value;
    });
  }
}

std::shared_ptr<const Kspace> ReferenceLines::as_kspace(const Lines& lines, int coils) {
  const int samples = static_cast<int>(lines.begin()->second.positions.size());
  auto kspace = std::make_shared<Kspace>(Kspace{coils, samples, {}, {}});
  kspace->data.reserve(lines.size() * samples * coils);
  const Range adjacent = adjacent_lines(keys_of(lines));
  for (const auto& [number, line] : lines) {
    if (!adjacent.contains(number)) continue;
    kspace->trajectory.insert(kspace->trajectory.end(), line.positions.begin(), line.positions.end());
    kspace->data.insert(kspace->data.end(), line.values.begin(), line.values.end());
  }
  return kspace;
}

}  // namespace tactus::io
