// Portable kernels that unwrap the phase in space. A place that changes by over half a turn between two
// frames, as after dropped ones, slips by a turn in time. A cliff then parts it from the tissue that has not
// changed.
#pragma once

#include "kernels/mri/thermometry/drift_kernels.hpp"

namespace tactus::thermometry {

/// Gives each pixel's phase as unwrapped in time, or NaN if it has no signal. It runs over the matrix.
struct UnwrapInTime {
  static constexpr float kLeastSignalToNoise = 4;

  Extent matrix;
  const Comparison* comparisons;
  const LinearPhase* drift_step;
  const SeriesState* state;
  float least_signal;
  float* rad;

  TACTUS_PORTABLE int count_signal(int x, int y) const {
    if (x < 0 || y < 0 || x >= matrix.width || y >= matrix.height) return 0;
    const Comparison& pixel = comparisons[y * matrix.width + x];
    const float least = larger(kLeastSignalToNoise * state->noise, least_signal * state->level);
    return smaller(pixel.magnitude, pixel.baseline_magnitude) > least ? 1 : 0;
  }

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const int i = y * matrix.width + x;
    // A lone pixel is a streak or noise.
    const int neighbours =
        count_signal(x - 1, y) + count_signal(x + 1, y) + count_signal(x, y - 1) + count_signal(x, y + 1);
    const bool is_seen = state->is_usable != 0 && count_signal(x, y) > 0 && neighbours >= 2;
    rad[i] = is_seen ? comparisons[i].rad_after(*drift_step, place_of(i, matrix)) : NAN;
  }
};

/// Walks from a pixel in one direction until the phase is near zero in a cell that has not changed, and adds
/// up the cliffs on the way. It runs over {pixels, kWalks}.
struct CountCliffs {
  static constexpr int kWalks = 4;
  static constexpr int kMostGapPixels = 2;

  CellGrid grid;
  const Cell* cells;
  const float* rad;
  float* turns;  ///< [walk][y][x] are those that the pixel lacks, or NaN if the walk has lost its way

  TACTUS_PORTABLE float rad_at(int x, int y) const {
    const Extent matrix = grid.matrix;
    return x < 0 || y < 0 || x >= matrix.width || y >= matrix.height ? NAN : rad[y * matrix.width + x];
  }

  /// A steep slope is no cliff if it goes on from the slope before it.
  TACTUS_PORTABLE static float turns_in(float step_rad, float slope_rad) {
    const bool is_cliff = fabsf(step_rad) > kTurnRad / 2 && fabsf(step_rad - slope_rad) > 0.7F * kTurnRad;
    return is_cliff ? rintf(step_rad / kTurnRad) : 0;
  }

  TACTUS_PORTABLE float walk(int x, int y, int right, int down) const {
    float last = rad_at(x, y);
    if (std::isnan(last)) return NAN;
    float slope = std::isnan(rad_at(x - right, y - down)) ? 0 : wrapped(last - rad_at(x - right, y - down));
    float sum = 0;
    for (int gap = 0; gap <= kMostGapPixels; x += right, y += down) {
      const float next = rad_at(x + right, y + down);
      if (std::isnan(next)) {
        ++gap;
        continue;
      }
      const float cliff = turns_in(next - last, slope);
      sum += cliff;
      const Cell& cell = cells[grid.cell_of((y + down) * grid.matrix.width + x + right)];
      if (cell.trust > 0 && fabsf(next) < kTurnRad / 4) return sum;
      slope = next - last - cliff * kTurnRad;
      last = next;
      gap = 0;
    }
    return NAN;
  }

  TACTUS_PORTABLE void operator()(int i, int direction) const {
    const int sign = direction % 2 == 0 ? 1 : -1;
    turns[direction * grid.matrix.area() + i] = walk(i % grid.matrix.width, i / grid.matrix.width,
                                                     direction < 2 ? sign : 0, direction < 2 ? 0 : sign);
  }
};

/// Returns the turns on which at least two of a pixel's walks agree, and most of those that have arrived.
TACTUS_PORTABLE float agreed_turns(const float* turns, int pixel, int pixels) {
  for (int walk = 0; walk < CountCliffs::kWalks; ++walk) {
    const float own = turns[walk * pixels + pixel];
    int arrived = 0;
    int agreeing = 0;
    for (int other = 0; other < CountCliffs::kWalks; ++other) {
      arrived += std::isnan(turns[other * pixels + pixel]) ? 0 : 1;
      agreeing += turns[other * pixels + pixel] == own ? 1 : 0;
    }
    if (agreeing >= 2 && 2 * agreeing > arrived) return own;
  }
  return 0;
}

}  // namespace tactus::thermometry
