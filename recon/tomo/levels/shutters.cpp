#include "recon/tomo/levels/shutters.hpp"

#include <algorithm>
#include <span>

#include "recon/tomo/orbit.hpp"
#include "recon/tomo/survey.hpp"

namespace tactus::tomo {
namespace {

constexpr int kPenumbraPixels = 3;
constexpr float kMostLeak = 0.4F;

/// The most that a pixel counts in the sampled views; 0 at a defect. The flats have no say, as a collimator
/// may have covered them too.
float most_count(const Problem& problem, int pixel) {
  const Calibration& calibration = problem.calibration;
  if (calibration.defects[pixel] != 0 || !(calibration.flat[pixel] > 0)) return 0;
  float most = 0;
  for (int view = 0; view < std::ssize(problem.counts); view += sampling_step(problem))
    most = std::max(most, count_at(problem, view, pixel) - calibration.offset[pixel]);
  return most;
}

/// The result is rough, but a hot pixel does not disturb it.
float row_brightness(const Problem& problem, const RowLayout& layout, int row, int samples) {
  std::vector<float> counts(samples);
  for (int index = 0; index < samples; ++index)
    counts[index] =
        most_count(problem, layout.pixel((2 * index + 1) * layout.size.width / (2 * samples), row));
  std::ranges::sort(counts);
  return counts[samples - 1 - samples / 16];
}

/// How many values at the beginning of a line lie behind a blade that leaks, or in its penumbra. They are
/// dark and level, and end in a step within `reach`. An object's edge rises more slowly.
int behind_blade(const std::vector<float>& line, int reach) {
  const int length = static_cast<int>(line.size());
  std::vector<float> sorted = line;
  std::ranges::sort(sorted);
  const float bright = sorted[length - 1 - length / 50];
  const int step_width = std::max(kPenumbraPixels, length / 25);
  float sum = 0;
  for (int foot = 0; foot + step_width < std::min(reach, length); ++foot) {
    sum += line[foot];
    const float leak = sum / (foot + 1);
    if (line[foot] > 1.5F * leak + 0.02F * bright) return 0;
    if (kMostLeak * line[foot + step_width] <= leak + 0.02F * bright) continue;
    const std::span step = std::span(line).subspan(foot, std::min(2 * step_width + 1, length - foot));
    const float top = std::ranges::max(step);
    const auto rise =
        std::ranges::find_if(step, [&](float count) { return count >= 0.9F * top; }) - step.begin();
    return std::min(foot + static_cast<int>(rise) + kPenumbraPixels, length);
  }
  return 0;
}

Range between_blades(std::vector<float> line, int first_reach, int last_reach) {
  const int begin = behind_blade(line, first_reach);
  std::ranges::reverse(line);
  return {begin, std::max(begin, static_cast<int>(line.size()) - behind_blade(line, last_reach))};
}

Range common_part(Range one, Range other) {
  const int begin = std::max(one.begin, other.begin);
  return {begin, std::max(begin, std::min(one.end, other.end))};
}

/// No blade covers `axis_column`, whereas an object that overhangs an offset detector does. Without one,
/// only shutters that let nothing through are found.
Range lit_part(const Problem& problem, const RowLayout& layout, int row, float brightness,
               std::optional<int> axis_column) {
  const int width = layout.size.width;
  const auto at = [&](int column) { return most_count(problem, layout.pixel(column, row)); };
  Range lit{0, width};
  while (!lit.empty() && at(lit.begin) == 0) ++lit.begin;
  while (!lit.empty() && at(lit.end - 1) == 0) --lit.end;
  if (lit.empty()) return lit;
  const bool may_leak = std::min(at(lit.begin), at(lit.end - 1)) < kMostLeak * brightness;
  if (lit.begin > 0) lit.begin = std::min(lit.begin + kPenumbraPixels, lit.end);
  if (lit.end < width) lit.end = std::max(lit.end - kPenumbraPixels, lit.begin);
  if (!may_leak || !axis_column) return lit;
  std::vector<float> line(width);
  for (int column = 0; column < width; ++column) line[column] = at(column);
  return common_part(lit, between_blades(std::move(line), *axis_column, width - *axis_column));
}

}  // namespace

std::vector<Range> find_lit_columns(const Problem& problem, const RowViews& views, Method method) {
  const RowLayout& layout = views.layout;
  // Over a narrow arc, a dense part of the object stands as still as a blade.
  const std::optional<Orbit> orbit = method == Method::kTomosynthesis ? std::nullopt : Orbit::fit(views);
  std::optional<int> axis_column;
  if (orbit)
    axis_column = static_cast<int>(std::clamp<double>(orbit->column_of_axis(views), 0, layout.size.width));
  std::vector<Range> rows(layout.size.height);
  // Each sample misses the cache, so a band of rows shares the brightness of its first and last.
  const int band = 1 + layout.size.height / 32;
  for (int first = 0; first < layout.size.height; first += band) {
    const int last = std::min(first + band, layout.size.height) - 1;
    const float brightness =
        std::max(row_brightness(problem, layout, first, 8), row_brightness(problem, layout, last, 8));
    for (int row = first; row <= last; ++row)
      rows[row] = lit_part(problem, layout, row, brightness, axis_column);
  }
  // A dead row between lit ones is a defect, which is repaired.
  const auto last_lit =
      std::find_if(rows.rbegin(), rows.rend(), [](Range lit) { return !lit.empty(); }).base();
  for (auto row = rows.begin() + 1; row < last_lit; ++row) {
    if (row->empty()) *row = row[-1];
  }
  return rows;
}

std::vector<Range> find_clear_columns(const Problem& problem, const RowViews& views) {
  const int height = views.layout.size.height;
  std::vector<Range> lit = find_lit_columns(problem, views, Method::kFdk);
  std::vector<float> brightness(height);
  for (int row = 0; row < height; ++row) brightness[row] = row_brightness(problem, views.layout, row, 64);
  const Range rows = between_blades(std::move(brightness), height / 2, height / 2);
  for (int row = 0; row < height; ++row) {
    if (!rows.contains(row)) lit[row] = {};
  }
  // A field only narrows towards its top and bottom, where its edge runs too nearly along the rows to be
  // found.
  const int most_widening = std::max(2 * kPenumbraPixels, views.layout.size.width / 12);
  for (const int step : {-1, 1}) {
    Range narrowest{0, views.layout.size.width};
    for (int row = rows.begin + rows.size() / 2; rows.contains(row); row += step) {
      const bool widens =
          lit[row].begin < narrowest.begin - most_widening || lit[row].end > narrowest.end + most_widening;
      narrowest = common_part(narrowest, lit[row]);
      if (widens) lit[row] = {};
    }
  }
  const int margin = 1 + height / 40;
  std::vector<Range> clear = lit;
  for (int row = 0; row < height; ++row) {
    for (int near = std::max(row - margin, 0); near < std::min(row + margin + 1, height); ++near)
      clear[row] = common_part(clear[row], lit[near]);
  }
  return clear;
}

}  // namespace tactus::tomo
