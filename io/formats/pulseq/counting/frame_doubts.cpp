#include "io/formats/pulseq/counting/frame_doubts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

namespace tactus::io::pulseq {
namespace {

/// Whether most paths come again after others, within the same average.
bool repeats_paths(const Readouts& frame) {
  std::set<std::pair<int, int>> seen;
  std::set<std::pair<int, int>> returned;
  for (std::size_t i = 0; i < frame.size(); ++i) {
    const std::pair<int, int> key(frame[i]->path, frame[i]->counters.average);
    if (!seen.insert(key).second && frame[i - 1]->path != key.first) returned.insert(key);
  }
  return 4 * returned.size() >= 3 * seen.size();
}

/// Returns R if the lines come in R passes that each take every R-th, and otherwise 1.
std::size_t passes_of(const Readouts& lines) {
  for (int passes = 2; passes <= 8 && std::ssize(lines) >= 4L * passes; ++passes) {
    int runs = 1;
    for (std::size_t i = 1; i < lines.size(); ++i)
      runs += (lines[i]->path - lines[i - 1]->path) % passes != 0 ? 1 : 0;
    if (runs == passes) return passes;
  }
  return 1;
}

/// Returns n if the frame falls into n equal parts that share a block of central lines and interleave
/// their others, and otherwise 1.
std::size_t parts_with_centre(const Readouts& lines) {
  constexpr std::ptrdiff_t kFewestLines = 4;
  const std::size_t parts = std::ranges::count_if(lines, is_central_line);
  if (parts < 2 || lines.size() % parts != 0) return 1;
  std::map<int, std::set<std::size_t>> parts_of_line;
  for (std::size_t i = 0; i < lines.size(); ++i)
    parts_of_line[lines[i]->path].insert(i * parts / lines.size());
  const auto is_shared = [&](const auto& line) { return line.second.size() == parts; };
  if (std::ranges::count_if(parts_of_line, is_shared) < kFewestLines) return 1;
  // Parts that are bands take turns only once each.
  std::erase_if(parts_of_line, is_shared);
  std::size_t turns = 0;
  for (std::size_t previous = parts; const auto& [line, own] : parts_of_line)
    turns += std::exchange(previous, *own.begin()) != *own.begin() ? 1 : 0;
  return turns >= 2 * parts ? parts : 1;
}

bool leaves_no_gap(const Readouts& lines) {
  std::set<int> paths;
  for (const PlannedReadout* line : lines) paths.insert(line->path);
  return *paths.rbegin() - *paths.begin() + 1 == std::ssize(paths);
}

std::string text_of_doubt(std::string_view cause, std::size_t part, std::size_t whole) {
  return fmt::format(
      "{}, so a frame may have {} readouts or {}; count the frames with the label REP, or set "
      "spokes_per_frame to the readouts of one",
      cause, part, whole);
}

/// Passes that take each line once are the shots of one image, unless more speaks for a movie.
void doubt_lines(ScanPlan& plan, const Readouts& lines, std::size_t readouts, bool has_reference) {
  // Lines that all repeat are refused later, as in any scan.
  if (plan.is_labelled[kSeg] || repeats_paths(lines)) return;
  if (const std::size_t parts = parts_with_centre(lines); parts > 1) {
    return doubt_parts(plan, fmt::format("takes the central lines in each of {} passes", parts),
                       readouts / parts, readouts);
  }
  const std::size_t passes = passes_of(lines);
  if (passes == 1) return;
  const std::string cause = fmt::format("takes its lines in {} interleaved passes", passes);
  if (has_reference && leaves_no_gap(lines))
    return doubt_parts(plan, cause + " and has reference lines to unfold each", readouts / passes, readouts);
  // Echo trains are interleaved in any image of several shots, but single lines have no need to be.
  if (has_trains(plan, lines)) return;
  if (lines.front()->counters.repetition > 0) return doubt_parts(plan, cause, readouts / passes, readouts);
  plan.doubt_of_further_runs = text_of_doubt(cause, readouts / passes, readouts);
}

/// Every other spoke may run backwards, so their steps count within half a circle.
bool is_one_sweep(const ScanPlan& plan, const Readouts& frame) {
  constexpr double kCircleRad = 2 * std::numbers::pi;
  const double period_rad = plan.spoke_angles_rad.empty() ? kCircleRad : kCircleRad / 2;
  double turned_rad = 0;
  for (std::size_t i = 1; i < frame.size(); ++i) {
    const double step_rad = plan.angles_rad()[frame[i]->path] - plan.angles_rad()[frame[i - 1]->path];
    turned_rad += std::abs(std::remainder(step_rad, period_rad));
  }
  return turned_rad < kCircleRad;
}

/// One sweep may be denser than it has to be. In any other order, a surplus may be further frames.
void doubt_angles(ScanPlan& plan, const Readouts& frame, std::size_t readouts) {
  if (plan.angles_rad().empty() || has_trains(plan, frame)) return;
  std::set<int> paths;
  for (const PlannedReadout* readout : frame) paths.insert(readout->path);
  const auto needed = static_cast<std::size_t>(std::clamp(std::round(plan.filling_readouts), 1.0, 1e6));
  if (2 * paths.size() <= 3 * needed || (needed > 1 && is_one_sweep(plan, frame))) return;
  doubt_parts(plan,
              fmt::format("goes on at new angles after its {} have filled k-space",
                          plan.spoke_angles_rad.empty() ? "spirals" : "spokes"),
              needed, readouts);
}

}  // namespace

void doubt_frame(ScanPlan& plan, const Readouts& frame, bool has_reference) {
  if ((!plan.lattice || plan.is_labelled[kPhs]) && repeats_paths(frame)) {
    // They are averages if the user says so.
    std::map<int, std::size_t> passes;
    for (PlannedReadout* readout : frame) readout->counters.average = as_counter(passes[readout->path]++);
    if (!plan.frame_doubt.empty()) return;
    plan.may_be_averages = true;
    plan.frame_doubt =
        "repeats the readouts of a frame, and no label tells why; add PHS for the phases of a cine, REP for "
        "frames, SET for encodings or AVG for averages, or set repeated_lines=average";
    return;
  }
  if (plan.is_labelled[kRep] || plan.is_labelled[kPhs]) return;
  Readouts first_average = frame;
  std::erase_if(first_average, [&](const PlannedReadout* readout) {
    return readout->counters.average != frame.front()->counters.average;
  });
  if (plan.lattice) return doubt_lines(plan, first_average, frame.size(), has_reference);
  doubt_angles(plan, first_average, frame.size());
}

void doubt_parts(ScanPlan& plan, std::string_view cause, std::size_t part, std::size_t whole) {
  plan.may_be_averages = false;
  plan.frame_doubt = text_of_doubt(cause, part, whole);
}

}  // namespace tactus::io::pulseq
