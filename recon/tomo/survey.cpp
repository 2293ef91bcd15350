#include "recon/tomo/survey.hpp"

#include <algorithm>

#include "kernels/cpu/host_rows.hpp"
#include "kernels/tomo/integral_kernels.hpp"

namespace tactus::tomo {
namespace {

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

float largest_integral(const Problem& problem, const ReconstructionPlan& plan) {
  const RowLayout& layout = plan.views.layout;
  const int step = 1 + layout.size.width / 256;
  float least = 1;
  for (int view = 0; view < std::ssize(problem.counts); view += sampling_step(problem)) {
    for (int row = 0; row < layout.size.height; row += step) {
      for (int column = plan.lit[row].begin; column < plan.lit[row].end; column += step)
        least = smaller(transmission_at(problem, view, layout.pixel(column, row)) / plan.air[view], least);
    }
  }
  return line_integral(least);
}

bool reaches_beyond_volume(const Problem& problem, const ReconstructionPlan& plan) {
  const RowLayout& layout = plan.views.layout;
  const auto [width, height, depth] = plan.grid.size;
  const float most_of_object = std::exp(-std::max(0.25F * largest_integral(problem, plan), 0.1F));
  int beside = 0;
  int sampled = 0;
  for (int view = 0; view < std::ssize(problem.counts); view += sampling_step(problem)) {
    const Transform to_pixels = compose(plan.views.to_pixels(view), placement(plan.grid));
    double left = INFINITY;
    double right = -INFINITY;
    for (int corner = 0; corner < 8; ++corner) {
      const auto side = [&](int bit, int size) { return (corner & bit) != 0 ? size - 0.5 : -0.5; };
      const Millimetres seen = move_point(to_pixels, {side(1, width), side(2, height), side(4, depth)});
      if (!(seen.z > 0)) return false;
      left = std::min(left, seen.x / seen.z);
      right = std::max(right, seen.x / seen.z);
    }
    const Millimetres middle = move_point(plan.views.to_pixels(view), centre_of(plan.grid));
    const int row = static_cast<int>(std::clamp(middle.y / middle.z, 0.0, layout.size.height - 1.0));
    for (int x = plan.lit[row].begin; x < plan.lit[row].end; ++x, ++sampled) {
      if (x >= left && x <= right) continue;
      if (transmission_at(problem, view, layout.pixel(x, row)) < most_of_object * plan.air[view]) ++beside;
    }
  }
  return beside > 0.03 * sampled;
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
