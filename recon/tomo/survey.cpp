#include "recon/tomo/survey.hpp"

#include <algorithm>

#include "kernels/cpu/host_rows.hpp"
#include "kernels/tomo/integral_kernels.hpp"

namespace tactus::tomo {
namespace {

constexpr int kSampledViews = 8;
constexpr int kSampledPixels = 37;    // a prime, so that they lie in different columns
constexpr double kBlankShare = 1e-3;  // 35 cm more of water

int view_step(const Problem& problem) {
  return divide_up(static_cast<int>(problem.counts.size()), kSampledViews);
}

bool is_ever_lit(const Problem& problem, int pixel) {
  for (int view = 0; view < std::ssize(problem.counts); view += view_step(problem)) {
    if (transmission_at(problem, view, pixel) > 0) return true;
  }
  return false;
}

/// Of every `step`-th pixel that is no NaN.
double mean_of(int pixels, int step, const auto& value_at) {
  double sum = 0;
  int summed = 0;
  for (int pixel = step / 2; pixel < pixels; pixel += step) {
    const float value = value_at(pixel);
    if (std::isnan(value)) continue;
    sum += value;
    ++summed;
  }
  return sum / std::max(summed, 1);
}

double mean_transmission(const Problem& problem, int view, int pixel_step) {
  return mean_of(problem.calibration.matrix.area(), pixel_step,
                 [&](int pixel) { return transmission_at(problem, view, pixel); });
}

/// What each value would be without the stripes. Near the ends the neighbourhood is mirrored. A defect takes
/// its opposite with it, or the median would slide along a slope.
float median_around(const std::vector<float>& row, int column, int width, std::vector<float>& near) {
  const int last = static_cast<int>(row.size()) - 1;
  const auto value = [&](int at) { return row[std::clamp(last - std::abs(last - std::abs(at)), 0, last)]; };
  near.clear();
  for (int step = -width; step <= width; ++step) {
    if (value(column + step) > 0 && value(column - step) > 0) near.push_back(value(column + step));
  }
  const auto middle = near.begin() + std::ssize(near) / 2;
  std::nth_element(near.begin(), middle, near.end());
  return *middle;
}

}  // namespace

std::vector<int> find_blank_views(const Problem& problem) {
  const int pixel_step = 1 + problem.calibration.matrix.area() / kSampledPixels;
  std::vector<std::pair<double, int>> sampled;
  sampled.reserve(problem.counts.size());
  for (int view = 0; view < std::ssize(problem.counts); ++view)
    sampled.emplace_back(mean_transmission(problem, view, pixel_step), view);
  std::ranges::sort(sampled);
  const auto [bright_sample, bright_view] = sampled[sampled.size() * 9 / 10];

  // The samples may all lie behind shutters, so whole views have the last word.
  std::optional<double> bright;
  std::vector<int> blank;
  for (const auto& [sample, view] : sampled) {
    if (sample > 10 * kBlankShare * bright_sample) break;
    if (!bright) bright = mean_transmission(problem, bright_view, 1);
    if (*bright > 0 && mean_transmission(problem, view, 1) < kBlankShare * *bright) blank.push_back(view);
  }
  std::ranges::sort(blank);
  return blank;
}

bool BlankViewWatch::is_blank(std::span<const float> transmission) {
  const auto pixels = static_cast<int>(transmission.size());
  const auto value_at = [&](int pixel) { return transmission[pixel]; };
  double mean = mean_of(pixels, 1 + pixels / kSampledPixels, value_at);
  if (mean < 10 * kBlankShare * exposed_) mean = mean_of(pixels, 1, value_at);
  if (mean < kBlankShare * exposed_) return true;
  exposed_ = mean;
  return false;
}

std::vector<Range> find_lit_columns(const Problem& problem, const RowLayout& layout) {
  constexpr int kPenumbra = 3;
  std::vector<Range> rows;
  for (int row = 0; row < layout.size.height; ++row) {
    Range lit{0, layout.size.width};
    while (!lit.empty() && !is_ever_lit(problem, layout.pixel(lit.begin, row))) ++lit.begin;
    while (!lit.empty() && !is_ever_lit(problem, layout.pixel(lit.end - 1, row))) --lit.end;
    if (lit.begin > 0) lit.begin = std::min(lit.begin + kPenumbra, lit.end);
    if (lit.end < layout.size.width) lit.end = std::max(lit.end - kPenumbra, lit.begin);
    rows.push_back(lit);
  }
  // A dead row between lit ones is a defect, which is repaired.
  const auto last_lit =
      std::find_if(rows.rbegin(), rows.rend(), [](Range lit) { return !lit.empty(); }).base();
  for (auto row = rows.begin() + 1; row < last_lit; ++row) {
    if (row->empty()) *row = row[-1];
  }
  return rows;
}

float largest_integral(const Problem& problem, const Plan& plan) {
  const RowLayout& layout = plan.views.layout;
  const int step = 1 + layout.size.width / 256;
  float least = 1;
  for (int view = 0; view < std::ssize(problem.counts); view += view_step(problem)) {
    for (int row = 0; row < layout.size.height; row += step) {
      for (int column = plan.lit[row].begin; column < plan.lit[row].end; column += step)
        least = smaller(transmission_at(problem, view, layout.pixel(column, row)), least);
    }
  }
  return line_integral(least);
}

std::vector<float> flat_without_rings(Stream& stream, const Problem& problem, const RowLayout& layout,
                                      int width) {
  const Calibration& calibration = problem.calibration;
  const int views = static_cast<int>(problem.counts.size());
  const int columns = calibration.matrix.width;
  std::vector<float> sums(calibration.matrix.area());
  cpu::for_each_row(stream, calibration.matrix.height, columns * std::min(views, 1 << 10), [&](int y) {
    for (int view = 0; view < views; ++view) {
      for (int pixel = y * columns; pixel < (y + 1) * columns; ++pixel)
        sums[pixel] += count_at(problem, view, pixel) - calibration.offset[pixel];
    }
  });

  std::vector<float> flat = calibration.flat;
  cpu::for_each_row(stream, layout.size.height, layout.size.width * width, [&](int y) {
    std::vector<float> row(layout.size.width);
    std::vector<float> near;
    for (int x = 0; x < layout.size.width; ++x) {
      const int pixel = layout.pixel(x, y);
      row[x] = calibration.defects[pixel] != 0 || !(flat[pixel] > 0) ? 0 : sums[pixel] / flat[pixel];
    }
    for (int x = 0; x < layout.size.width; ++x) {
      if (row[x] > 0) flat[layout.pixel(x, y)] *= row[x] / median_around(row, x, width, near);
    }
  });
  return flat;
}

}  // namespace tactus::tomo
