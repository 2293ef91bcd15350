#include "io/formats/pulseq/counting/frames.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "io/formats/pulseq/counting/frame_doubts.hpp"

namespace tactus::io::pulseq {
namespace {

/// Returns the shortest period with which the paths repeat at least once, or else their number.
std::size_t period_of(const Readouts& readouts) {
  const auto is_same = [&](std::size_t a, std::size_t b) {
    return readouts[a]->path == readouts[b]->path &&
           readouts[a]->counters.average == readouts[b]->counters.average;
  };
  // This is the prefix function of Knuth, Morris and Pratt.
  std::vector<std::size_t> borders(readouts.size());
  for (std::size_t i = 1, border = 0; i < readouts.size(); ++i) {
    while (border > 0 && !is_same(i, border)) border = borders[border - 1];
    borders[i] = border += is_same(i, border) ? 1 : 0;
  }
  const std::size_t period = readouts.size() - borders.back();
  return 2 * period <= readouts.size() ? period : readouts.size();
}

/// Returns the number of readouts that evenly fill a circle, or for spokes half of one, before the next
/// turn begins between them. Angles that differ by `period_rad` count as the same.
std::optional<std::size_t> even_turn(const ScanPlan& plan, const Readouts& series, double period_rad) {
  if (series.size() < 3) return std::nullopt;
  const auto step_rad = [&](std::size_t i) {
    return std::remainder(plan.angles_rad()[series[i]->path] - plan.angles_rad()[series[i - 1]->path],
                          period_rad);
  };
  const auto steps_evenly = [&](std::size_t i) { return std::abs(step_rad(i) / step_rad(1) - 1) < 0.03; };
  std::size_t length = 2;
  while (length < series.size() && steps_evenly(length)) ++length;
  const double half_circles = static_cast<double>(length) * std::abs(step_rad(1)) / std::numbers::pi;
  bool has_turns = length > 2 && 2 * length <= series.size() &&
                   (std::abs(half_circles - 1) < 0.01 || std::abs(half_circles - 2) < 0.02);
  for (std::size_t i = length; has_turns && i < series.size(); ++i)
    has_turns = i % length == 0 || steps_evenly(i);
  return has_turns ? std::optional(length) : std::nullopt;
}

/// Returns the number of spokes or spirals in a turn that is a frame, or else that of all readouts.
std::size_t length_of_turn(ScanPlan& plan, const Readouts& series) {
  constexpr double kPi = std::numbers::pi;
  if (plan.angles_rad().empty()) return series.size();
  const std::size_t length = even_turn(plan, series, 2 * kPi).value_or(series.size());
  // Every other spoke may run backwards.
  if (!plan.spoke_angles_rad.empty()) return std::min(length, even_turn(plan, series, kPi).value_or(length));
  if (length < period_of(series) && static_cast<double>(length) < 0.9 * plan.filling_readouts)
    doubt_parts(plan, "turns its spirals on before they fill k-space", length, period_of(series));
  return length;
}

bool has_segmented_repetitions(const Readouts& imaging) {
  std::map<std::array<int, 5>, int> first_paths;
  std::map<std::array<int, 5>, int> repetitions;  // the latest of each series
  return std::ranges::any_of(imaging, [&](const PlannedReadout* readout) {
    std::array<int, 5> key = frame_of(*readout);
    const int first_path = first_paths.try_emplace(key, readout->path).first->second;
    const int repetition = std::exchange(key.back(), 0);
    return std::exchange(repetitions[key], repetition) != repetition && readout->path != first_path;
  });
}

}  // namespace

void flag_dummy_shots(const std::vector<Readouts>& shots) {
  struct Run {
    int path = 0;
    std::size_t shots = 0;
  };
  std::vector<Run> runs;
  for (const Readouts& shot : shots) {
    if (runs.empty() || runs.back().path != shot.front()->path) runs.push_back({shot.front()->path});
    ++runs.back().shots;
  }
  if (runs.size() < 3) return;
  const std::size_t usual = runs[1].shots;
  const auto is_unusual = [&](const Run& run) { return run.shots != usual; };
  if (runs[0].shots <= usual || std::any_of(runs.begin() + 1, runs.end(), is_unusual)) return;
  // The last of them begin the image, unless that has their path elsewhere.
  const bool has_spare_run =
      std::ranges::count(runs, runs[0].path, &Run::path) > std::ranges::count(runs, runs[1].path, &Run::path);
  for (const Readouts& shot : std::span(shots).first(runs[0].shots - (has_spare_run ? 0 : usual))) {
    for (PlannedReadout* readout : shot) readout->flags |= mrd::kDummy;
  }
}

void turn_inner_repetitions_into_phases(ScanPlan& plan, const Readouts& imaging) {
  if (!has_segmented_repetitions(imaging)) return;
  if (plan.is_labelled[kPhs])
    fail("changes its label REP within a frame; count it in the outermost loop, or use SET in its place");
  for (PlannedReadout& readout : plan.readouts)
    readout.counters.phase = std::exchange(readout.counters.repetition, 0);
  std::swap(plan.is_labelled[kRep], plan.is_labelled[kPhs]);
}

void count_frames(ScanPlan& plan, const Readouts& series) {
  std::size_t length = period_of(series);
  // The turns of a turbo spin echo's trains, or of a cine's heartbeats, are segments of one image.
  if (!has_trains(plan, series) && !plan.is_labelled[kPhs])
    length = std::min(length, length_of_turn(plan, series));
  for (std::size_t i = 0; i < series.size(); ++i) series[i]->counters.repetition = as_counter(i / length);
}

}  // namespace tactus::io::pulseq
