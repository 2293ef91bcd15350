// Portable kernels that tell the field's drift and the noise from the tissue that is not heated. The fit is
// made on cells of several pixels, in which a faint warming stands out from the noise.
#pragma once

#include "kernels/mri/thermometry/baseline_kernels.hpp"

namespace tactus::thermometry {

struct CellGrid {
  static constexpr int kLeastSide = 4;
  static constexpr int kMostAcross = 24;

  Extent matrix;
  Extent side;  ///< of a cell, in pixels
  Extent count;

  static CellGrid over(Extent matrix) {
    const Extent side{larger(kLeastSide, divide_up(matrix.width, kMostAcross)),
                      larger(kLeastSide, divide_up(matrix.height, kMostAcross))};
    return {matrix, side, {divide_up(matrix.width, side.width), divide_up(matrix.height, side.height)}};
  }
  TACTUS_PORTABLE int cell_of(int pixel) const {
    return pixel / matrix.width / side.height * count.width + pixel % matrix.width / side.width;
  }
};

/// A cell's means go by the weights of its pixels.
struct Cell {
  float weight;
  Place place;
  float expected_rad;
  Complex step;        ///< is the weighted sum of exp(i · step_rad)
  float residual_rad;  ///< is what the drift does not explain; FitDrift sets this and `trust`
  float trust;         ///< falls from 1 to 0 as the residual stands out
};

/// It runs over the grid's cells.
struct SumCells {
  CellGrid grid;
  const Comparison* comparisons;
  const SeriesState* state;
  Cell* cells;

  TACTUS_PORTABLE void operator()(int column, int row) const {
    const Sums<6> sums = sum_of(grid.side.area(), [&](int member) {
      const int x = column * grid.side.width + member % grid.side.width;
      const int y = row * grid.side.height + member / grid.side.width;
      if (x >= grid.matrix.width || y >= grid.matrix.height) return Sums<6>{};
      const Comparison& own = comparisons[y * grid.matrix.width + x];
      const Place place = place_of(y * grid.matrix.width + x, grid.matrix);
      const float weight = own.weight(state->level);
      const Complex step = turned({weight, 0}, own.step_rad);
      return Sums<6>{weight, weight * place.x, weight * place.y, weight * own.expected_rad, step.re, step.im};
    });
    const float share = sums.value[0] > 0 ? 1 / sums.value[0] : 0;
    cells[row * grid.count.width + column] = {sums.value[0],
                                              {share * sums.value[1], share * sums.value[2]},
                                              share * sums.value[3],
                                              {sums.value[4], sums.value[5]},
                                              0,
                                              0};
  }
};

/// Returns the standard deviation of Gaussian values from the mean logarithm of their squares, which outliers
/// hardly sway.
TACTUS_PORTABLE float deviation_from_octaves(float sum, float weight) {
  constexpr float kDeviationOverGeometricMean = 1.887F;
  return weight > 0 ? kDeviationOverGeometricMean * exp2f(sum / weight / 2) : 0;
}

/// Fits a linear phase to all that the cells have gained since the baseline, with Tukey's biweight. A fit to
/// each frame's step alone would take slow heating for drift. One team runs it.
struct FitDrift {
  static constexpr int kIterations = 8;
  static constexpr float kCutOff = 3;  ///< in standard deviations
  static constexpr float kLeastCoherence = 0.5F;

  struct Scratch {
    float step_rad[CellGrid::kMostAcross * CellGrid::kMostAcross];
  };

  CellGrid grid;
  const int* counts;  ///< whether the frame is a new one of the series
  Cell* cells;
  SeriesState* state;
  LinearPhase* drift_step;

  /// Neighbours' products give the slopes, so that a step of any size is found.
  template <class Team>
  TACTUS_PORTABLE LinearPhase guess_slopes(const Team& team) const {
    const Extent count = grid.count;
    const Sums<4> sums = team.sum(count.area(), [&](int i) {
      const Complex own = conj(cells[i].step);
      const Complex right = (i + 1) % count.width > 0 ? own * cells[i + 1].step : Complex{};
      const Complex below = i + count.width < count.area() ? own * cells[i + count.width].step : Complex{};
      return Sums<4>{right.re, right.im, below.re, below.im};
    });
    return {0, phase_of({sums.value[0], sums.value[1]}) * grid.matrix.width / grid.side.width,
            phase_of({sums.value[2], sums.value[3]}) * grid.matrix.height / grid.side.height};
  }

  TACTUS_PORTABLE static float trust_in(float residual_rad, float weight, float deviation) {
    constexpr float kLeastDeviation = 1e-4F;
    const float limit = kCutOff * larger(deviation, kLeastDeviation);
    return squared(larger(1 - weight * squared(residual_rad / limit), 0.0F));
  }

  /// Takes the sums of 1, x, y, x², xy, y², r, rx and ry. Tissue along a line leaves one slope as it is.
  TACTUS_PORTABLE static LinearPhase least_squares(const Sums<9>& sums) {
    constexpr float kRidge = 1e-4F;
    if (!(sums.value[0] > 0)) return {};
    const auto mean = [&](int index) { return sums.value[index] / sums.value[0]; };
    const float x = mean(1);
    const float y = mean(2);
    const float xx = mean(3) - x * x + kRidge;
    const float xy = mean(4) - x * y;
    const float yy = mean(5) - y * y + kRidge;
    const float rx = mean(7) - mean(6) * x;
    const float ry = mean(8) - mean(6) * y;
    const float along_x = (rx * yy - ry * xy) / (xx * yy - xy * xy);
    const float along_y = (ry * xx - rx * xy) / (xx * yy - xy * xy);
    return {mean(6) - along_x * x - along_y * y, along_x, along_y};
  }

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int /*index*/) const {
    const int count = grid.count.area();
    LinearPhase step = guess_slopes(team);
    const Sums<3> all = team.sum(count, [&](int i) {
      const Complex level = turned(cells[i].step, -step.at(cells[i].place));
      return Sums<3>{level.re, level.im, cells[i].weight};
    });
    step.middle = phase_of({all.value[0], all.value[1]});
    const bool is_usable =
        *counts != 0 && abs(Complex{all.value[0], all.value[1]}) > kLeastCoherence * all.value[2];

    team.each(count, [&](int i) { scratch.step_rad[i] = phase_of(cells[i].step); });
    const auto residual = [&](int i) {
      return cells[i].expected_rad + wrapped(scratch.step_rad[i] - step.at(cells[i].place));
    };
    float deviation = FLT_MAX / kCutOff;
    for (int iteration = 0; iteration < kIterations; ++iteration) {
      const Sums<2> spread = team.sum(count, [&](int i) {
        const float weight = trust_in(residual(i), cells[i].weight, deviation) > 0 ? cells[i].weight : 0;
        return Sums<2>{weight * octaves(weight * squared(residual(i))), weight};
      });
      deviation = deviation_from_octaves(spread.value[0], spread.value[1]);
      step += least_squares(team.sum(count, [&](int i) {
        const float x = cells[i].place.x;
        const float y = cells[i].place.y;
        const float r = residual(i);
        const float w = cells[i].weight * trust_in(r, cells[i].weight, deviation);
        return Sums<9>{w, w * x, w * y, w * x * x, w * x * y, w * y * y, w * r, w * r * x, w * r * y};
      }));
    }
    team.each(count, [&](int i) {
      cells[i].residual_rad = residual(i);
      cells[i].trust = trust_in(residual(i), cells[i].weight, deviation);
      if (i > 0) return;
      state->is_usable = is_usable ? 1 : 0;
      *drift_step = step;
      if (!is_usable) return;
      state->drift += step;
      ++state->frames;
    });
  }
};

/// Measures the error where the truth is known: in the cells that have not changed. The scatter within a cell
/// is noise, which grows as the signal falls. The rest is streaks, motion and drift that is not linear. It
/// runs over the pixels.
struct MeasurePhaseNoise {
  CellGrid grid;
  const Comparison* comparisons;
  const Cell* cells;
  const LinearPhase* drift_step;
  SeriesState* state;

  TACTUS_PORTABLE Sums<4> operator()(int i) const {
    const Comparison& own = comparisons[i];
    const Cell& cell = cells[grid.cell_of(i)];
    const float weight = cell.trust > 0 ? own.weight(state->level) : 0;
    if (!(weight > 0)) return {};
    const float rad = own.expected_rad + wrapped(own.step_rad - drift_step->at(place_of(i, grid.matrix)));
    return {weight, weight * octaves(squared(rad - cell.residual_rad)), weight * octaves(squared(rad)),
            weight * octaves(own.magnitude / state->level)};
  }

  TACTUS_PORTABLE void finish(const Sums<4>& sums) const {
    if (!(sums.value[0] > 0)) return;
    const float scatter = deviation_from_octaves(sums.value[1], sums.value[0]);
    const float whole = deviation_from_octaves(sums.value[2], sums.value[0]);
    state->noise = scatter * exp2f(sums.value[3] / sums.value[0]) * state->level;
    state->smooth_error = sqrtf(larger(whole * whole - scatter * scatter, 0.0F));
  }
};

}  // namespace tactus::thermometry
