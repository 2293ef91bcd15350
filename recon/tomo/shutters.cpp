#include "recon/tomo/shutters.hpp"

#include <algorithm>
#include <numeric>

#include "recon/tomo/orbit.hpp"
#include "recon/tomo/survey.hpp"

namespace tactus::tomo {
namespace {

constexpr int kPenumbraPixels = 3;
constexpr float kMostLeak = 0.3F;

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

/// Roughly, but a hot pixel does not matter.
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
  int edge = static_cast<int>(std::ranges::find_if(line, [&](float at) { return at >= 0.45F * bright; }) -
                              line.begin());
  if (edge == 0 || edge > reach) return 0;
  const int width = std::max(kPenumbraPixels, length / 40);
  const int foot = std::max(edge - width, 0);
  const float leak = std::accumulate(line.begin(), line.begin() + foot + 1, 0.0F) / (foot + 1);
  if (line[foot] > std::min(kMostLeak * bright, 1.5F * leak + 0.05F * bright)) return 0;
  const int last = std::min(edge + width, length - 1);
  if (line[last] < 0.6F * bright) return 0;
  while (edge < last && line[edge] < 0.95F * line[last]) ++edge;
  return std::min(edge + kPenumbraPixels, length);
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

/// No blade covers `axis_column`, whereas an object that overhangs an offset detector does.
Range lit_part(const Problem& problem, const RowLayout& layout, int row, int axis_column) {
  const int width = layout.size.width;
  const auto at = [&](int column) { return most_count(problem, layout.pixel(column, row)); };
  Range lit{0, width};
  while (!lit.empty() && at(lit.begin) == 0) ++lit.begin;
  while (!lit.empty() && at(lit.end - 1) == 0) --lit.end;
  if (lit.empty()) return lit;
  const bool may_leak =
      std::min(at(lit.begin), at(lit.end - 1)) < kMostLeak * row_brightness(problem, layout, row, 8);
  if (lit.begin > 0) lit.begin = std::min(lit.begin + kPenumbraPixels, lit.end);
  if (lit.end < width) lit.end = std::max(lit.end - kPenumbraPixels, lit.begin);
  if (!may_leak) return lit;
  std::vector<float> line(width);
  for (int column = 0; column < width; ++column) line[column] = at(column);
  return common_part(lit, between_blades(std::move(line), axis_column, width - axis_column));
}

}  // namespace

std::vector<Range> find_lit_columns(const Problem& problem, const RowViews& views) {
  const RowLayout& layout = views.layout;
  const std::optional<Orbit> orbit = Orbit::fit(views);
  const double axis_column = orbit ? orbit->column_of_axis(views) : layout.size.width / 2.0;
  std::vector<Range> rows(layout.size.height);
  for (int row = 0; row < layout.size.height; ++row)
    rows[row] = lit_part(problem, layout, row, static_cast<int>(std::clamp(axis_column, -1e6, 1e6)));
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
  std::vector<Range> lit = find_lit_columns(problem, views);
  std::vector<float> brightness(height);
  for (int row = 0; row < height; ++row) brightness[row] = row_brightness(problem, views.layout, row, 64);
  const Range rows = between_blades(std::move(brightness), height / 2, height / 2);
  for (int row = 0; row < height; ++row) {
    if (!rows.contains(row)) lit[row] = {};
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
