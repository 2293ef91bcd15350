// Portable kernels that tell the field's drift and the noise from the tissue that is not heated. The fit is
// made on cells of several pixels, in which a faint warming stands out from the noise.
#pragma once

#include "kernels/flow/team_total.hpp"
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

/// A circle in pixels, within which the user expects heating.
struct HeatedRegion {
  float x = 0;
  float y = 0;
  float radius = -1;

  TACTUS_PORTABLE bool holds(Place place, Extent matrix) const {
    const int middle_x = matrix.width / 2;
    const int middle_y = matrix.height / 2;
    return hypotf(place.x * matrix.width + middle_x - x, place.y * matrix.height + middle_y - y) <= radius;
  }
};

/// A cell's means go by the weights of its pixels.
struct Cell {
  float weight;
  float say;  ///< is its weight in the drift, which is 0 in the heated region
  Place place;
  float expected_rad;
  Complex step;        ///< is the weighted sum of exp(i · step_rad)
  float step_rad;      ///< is the phase of that
  float residual_rad;  ///< is what the drift does not explain; ChooseDrift sets this and `trust`
  float trust;         ///< falls from 1 to 0 as the residual stands out

  TACTUS_PORTABLE Complex step_with_say() const { return say > 0 ? step : Complex{}; }
  TACTUS_PORTABLE float residual_after(const LinearPhase& drift_step) const {
    return expected_rad + wrapped(step_rad - drift_step.at(place));
  }
};

/// A team runs it for each cell.
struct SumCells {
  struct Scratch {};

  CellGrid grid;
  const Comparison* comparisons;
  const SeriesState* state;
  HeatedRegion region;
  Cell* cells;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& /*scratch*/, int index) const {
    const int column = index % grid.count.width;
    const int row = index / grid.count.width;
    const Sums<6> sums = team.sum(grid.side.area(), [&](int member) {
      const int x = column * grid.side.width + member % grid.side.width;
      const int y = row * grid.side.height + member / grid.side.width;
      if (x >= grid.matrix.width || y >= grid.matrix.height) return Sums<6>{};
      const Comparison& own = comparisons[y * grid.matrix.width + x];
      const Place place = place_of(y * grid.matrix.width + x, grid.matrix);
      const float weight = own.weight(state->level);
      const Complex step = turned({weight, 0}, own.step_rad);
      return Sums<6>{weight, weight * place.x, weight * place.y, weight * own.expected_rad, step.re, step.im};
    });
    team.each(1, [&](int) {
      const float share = sums.value[0] > 0 ? 1 / sums.value[0] : 0;
      Cell& cell = cells[index];
      cell.weight = sums.value[0];
      cell.place = {share * sums.value[1], share * sums.value[2]};
      cell.say = region.holds(cell.place, grid.matrix) ? 0 : cell.weight;
      cell.expected_rad = share * sums.value[3];
      cell.step = {sums.value[4], sums.value[5]};
      cell.step_rad = phase_of(cell.step);
    });
  }
};

/// Returns the standard deviation of Gaussian values from the mean logarithm of their squares, which outliers
/// hardly sway.
TACTUS_PORTABLE float deviation_from_octaves(float sum, float weight) {
  constexpr float kDeviationOverGeometricMean = 1.887F;
  return weight > 0 ? kDeviationOverGeometricMean * exp2f(sum / weight / 2) : 0;
}

/// This is Tukey's biweight. A cell's variance is the deviation's square over its weight.
TACTUS_PORTABLE float trust_in(float residual_rad, float weight, float deviation) {
  constexpr float kCutOff = 3;  // in standard deviations
  constexpr float kLeastDeviation = 1e-4F;
  const float limit = kCutOff * larger(deviation, kLeastDeviation);
  return squared(larger(1 - weight * squared(residual_rad / limit), 0.0F));
}

struct DriftFit {
  LinearPhase step;  ///< is what the drift has gained since the last usable frame
  float deviation;   ///< of the cells that the fit explains
  float coherence;   ///< is 1 if all cells have made that step
};

/// Fits a linear phase to all that the cells have gained since the baseline. A fit to each frame's step alone
/// would take slow heating for drift, and one that starts from all cells would tilt towards a wide heated
/// part. So team 0 starts from the cells that the last frame trusted, eight others from half of the tissue
/// each, and the last from the coolest cells.
struct FitDrift {
  static constexpr int kHalves = 8;
  static constexpr int kStarts = kHalves + 2;
  static constexpr int kIterations = 8;
  static constexpr int kCoolingIterations = 4;

  using Scratch = flow::TeamTotal<9>;

  CellGrid grid;
  const Cell* cells;
  float heating_sign;  ///< is that of the phase which heating adds
  DriftFit* fits;

  /// Neighbours' products give the slopes, so that a step of any size is found.
  template <class Team>
  TACTUS_PORTABLE LinearPhase guess_slopes(const Team& team, Scratch& total) const {
    const Extent count = grid.count;
    const Sums<9> sums = total.of(team, count.area(), [&](int i) {
      const Complex own = conj(cells[i].step_with_say());
      const Complex right = (i + 1) % count.width > 0 ? own * cells[i + 1].step_with_say() : Complex{};
      const Complex below =
          i + count.width < count.area() ? own * cells[i + count.width].step_with_say() : Complex{};
      return Sums<9>{right.re, right.im, below.re, below.im};
    });
    return {0, phase_of({sums.value[0], sums.value[1]}) * grid.matrix.width / grid.side.width,
            phase_of({sums.value[2], sums.value[3]}) * grid.matrix.height / grid.side.height};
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
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& total, int start) const {
    constexpr float kAnyDeviation = 1e6F;
    const int count = grid.count.area();
    LinearPhase step = guess_slopes(team, total);
    const Complex side = phasor(static_cast<float>(start) / kHalves);
    const auto towards_side = [&](const Cell& cell) {
      return side.re * cell.place.x + side.im * cell.place.y;
    };
    const Sums<9> all = total.of(team, count, [&](int i) {
      const Cell& cell = cells[i];
      const Complex level = turned(cell.step, -step.at(cell.place));
      const Complex with_say = cell.say > 0 ? level : Complex{};
      return Sums<9>{
          level.re, level.im, cell.weight, with_say.re, with_say.im, cell.say, cell.say * towards_side(cell)};
    });
    step.middle = phase_of({all.value[3], all.value[4]});

    float deviation = kAnyDeviation;
    for (int iteration = 0; iteration < kIterations; ++iteration) {
      const LinearPhase before = step;
      const auto has_say = [&](const Cell& cell) {
        if (!(cell.say > 0)) return false;
        if (start > kHalves && iteration < kCoolingIterations)
          return heating_sign * cell.residual_after(before) <= 0;
        if (iteration >= kIterations / 2) return true;
        return start == 0 ? cell.trust > 0 : towards_side(cell) * all.value[5] >= all.value[6];
      };
      const Sums<9> spread = total.of(team, count, [&](int i) {
        const Cell& cell = cells[i];
        const float r = cell.residual_after(step);
        if (!has_say(cell) || trust_in(r, cell.weight, deviation) == 0) return Sums<9>{};
        return Sums<9>{cell.weight * octaves(cell.weight * r * r), cell.weight};
      });
      if (spread.value[1] > 0) deviation = deviation_from_octaves(spread.value[0], spread.value[1]);
      step += least_squares(total.of(team, count, [&](int i) {
        const Cell& cell = cells[i];
        if (!has_say(cell)) return Sums<9>{};
        const float x = cell.place.x;
        const float y = cell.place.y;
        const float r = cell.residual_after(step);
        const float w = cell.weight * trust_in(r, cell.weight, deviation);
        return Sums<9>{w, w * x, w * y, w * x * x, w * x * y, w * y * y, w * r, w * r * x, w * r * y};
      }));
    }
    const float coherence = all.value[2] > 0 ? abs(Complex{all.value[0], all.value[1]}) / all.value[2] : 0;
    team.each(1, [&](int) { fits[start] = {step, deviation, coherence}; });
  }
};

/// Takes the fit whose residuals have the least geometric mean. Tissue is far more often heated than
/// cooled, so a cell that would have cooled counts several times. One team runs it.
struct ChooseDrift {
  static constexpr int kStarts = FitDrift::kStarts;
  static constexpr float kLeastCoherence = 0.5F;
  /// The first fit has this lead, so that the choice does not flicker between equals.
  static constexpr float kLeadOctaves = 0.1F;
  static constexpr float kNoiseOctaves = 6.7F;  ///< is the misfit of five standard deviations
  static constexpr float kCoolingCost = 4;

  using Scratch = flow::TeamTotal<kStarts>;

  CellGrid grid;
  const int* is_measured;  ///< whether the frame is a new one of the series, and not aliased
  const DriftFit* fits;
  float heating_sign;
  int baseline_frames;
  Cell* cells;
  SeriesState* state;
  LinearPhase* drift_step;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& total, int /*index*/) const {
    // A residual that is far below the noise is luck.
    float least_rad = FLT_MAX;
    for (int start = 0; start < kStarts; ++start) least_rad = smaller(least_rad, fits[start].deviation / 2);
    least_rad = larger(least_rad, larger(state->quiet_deviation / 2, 1e-5F));
    // Until the baseline has told the noise, that would pass for cooling.
    const float further_cost = state->frames < larger(baseline_frames, 4) ? 0 : kCoolingCost - 1;
    const Sums<kStarts> misfits = total.of(team, grid.count.area(), [&](int i) {
      const Cell& cell = cells[i];
      Sums<kStarts> terms{};
      TACTUS_UNROLL
      for (int start = 0; start < kStarts; ++start) {
        const float rad = cell.residual_after(fits[start].step);
        const float misfit = octaves(1 + cell.weight * squared(rad / least_rad));
        const float cooling = heating_sign * rad < 0 ? larger(misfit - kNoiseOctaves, 0.0F) : 0;
        terms.value[start] = cell.say * (misfit + further_cost * cooling - (start == 0 ? kLeadOctaves : 0));
      }
      return terms;
    });
    const DriftFit fit = fits[team.best(kStarts, [&](int start) { return -misfits.value[start]; })];
    team.each(grid.count.area(), [&](int i) {
      cells[i].residual_rad = cells[i].residual_after(fit.step);
      cells[i].trust = trust_in(cells[i].residual_rad, cells[i].weight, fit.deviation);
      if (i > 0) return;
      state->is_usable = *is_measured != 0 && fit.coherence > kLeastCoherence ? 1 : 0;
      *drift_step = fit.step;
      if (state->is_usable == 0) return;
      state->drift += fit.step;
      state->deviation = fit.deviation;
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

  TACTUS_PORTABLE Sums<5> operator()(int i) const {
    const Comparison& own = comparisons[i];
    const Cell& cell = cells[grid.cell_of(i)];
    const float weight = cell.trust > 0 ? own.weight(state->level) : 0;
    if (!(weight > 0)) return {};
    const float rad = own.rad_after(*drift_step, place_of(i, grid.matrix));
    return {weight, weight * octaves(squared(rad - cell.residual_rad)), weight * octaves(squared(rad)),
            weight * octaves(own.magnitude / state->level), cell.say};
  }

  TACTUS_PORTABLE void finish(const Sums<5>& sums) const {
    if (!(sums.value[0] > 0)) return;
    const float scatter = deviation_from_octaves(sums.value[1], sums.value[0]);
    const float whole = deviation_from_octaves(sums.value[2], sums.value[0]);
    state->noise = scatter * exp2f(sums.value[3] / sums.value[0]) * state->level;
    state->smooth_error = sums.value[4] > 0 ? sqrtf(larger(whole * whole - scatter * scatter, 0.0F)) : 0;
  }
};

}  // namespace tactus::thermometry
