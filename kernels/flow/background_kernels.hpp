// The linear phase that eddy currents give to static tissue. Phases are in turns.
#pragma once

#include "kernels/complex.hpp"
#include "kernels/extent.hpp"
#include "kernels/flow/team_total.hpp"
#include "kernels/math/pixel_math.hpp"

namespace tactus::flow {

/// What has less than this share of tissue's typical magnitude is taken for air.
inline constexpr float kAirShare = 0.1F;

TACTUS_PORTABLE float turns_of(const Complex& value) { return atan2f(value.im, value.re) / 6.2831853F; }
TACTUS_PORTABLE float wrapped(float turns) { return turns - rintf(turns); }

/// The fit to one phase difference.
struct Background {
  float offset;  ///< at the centre of the first pixel
  float per_column;
  float per_row;
  float level;         ///< the typical magnitude of tissue
  float static_share;  ///< of the image, which the fit rests on
  int frames;          ///< with signal so far

  TACTUS_PORTABLE float at(float x, float y) const { return offset + per_column * x + per_row * y; }
};

/// Divides an image into square cells.
struct CellGrid {
  static constexpr int kMostCells = 32;  ///< along an axis

  Extent matrix;

  TACTUS_PORTABLE int side() const { return divide_up(larger(matrix.width, matrix.height), kMostCells); }
  TACTUS_PORTABLE Extent cells() const {
    return {divide_up(matrix.width, side()), divide_up(matrix.height, side())};
  }
};

/// A cell's running means: of the real and imaginary parts of the phase difference, of its magnitude, and of
/// the magnitude times the column and the row.
using CellMeans = Sums<5>;

/// Takes a cell and a phase difference.
struct AverageCells {
  CellGrid grid;
  const Complex* differences;
  const Background* backgrounds;
  CellMeans* means;

  TACTUS_PORTABLE void operator()(int cell, int difference) const {
    constexpr float kLeastWeight = 1.0F / 64;  // A few beats, so that the fit follows a plane that drifts.
    const int side = grid.side();
    const Extent matrix = grid.matrix;
    const CellMeans sums = sum_of(side * side, [&](int i) {
      const int x = cell % grid.cells().width * side + i % side;
      const int y = cell / grid.cells().width * side + i / side;
      if (x >= matrix.width || y >= matrix.height) return CellMeans{};
      const Complex value = differences[difference * matrix.area() + y * matrix.width + x];
      const float size = abs(value);
      return CellMeans{value.re, value.im, size, size * x, size * y};
    });
    // A scan's first images are its worst, so they fade faster than in a plain mean.
    const float weight = larger(2.0F / (backgrounds[difference].frames + 2), kLeastWeight);
    CellMeans& mean = means[difference * grid.cells().area() + cell];
    for (int i = 0; i < CellMeans::kCount; ++i)
      mean.value[i] += weight * (sums.value[i] / (side * side) - mean.value[i]);
  }
};

/// Fits a plane to the cells of one phase difference. It starts anew in each frame, so no mistake can last.
struct FitBackground {
  struct Cell {
    float turns;
    float weight;
    float x;
    float y;
  };
  using Total = Sums<10>;
  struct Scratch {
    Cell cells[CellGrid::kMostCells * CellGrid::kMostCells];
    TeamTotal<Total::kCount> total;
  };

  CellGrid grid;
  const CellMeans* means;
  Background* backgrounds;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int difference) const {
    constexpr int kPasses = 7;
    const int count = grid.cells().area();
    const CellMeans* own = means + difference * count;
    const Total sizes = scratch.total.of(team, count, [&](int i) {
      return Total{own[i].value[2], squared(own[i].value[2])};
    });
    if (!(sizes.value[1] > 0)) return;
    Background fit{0, 0, 0, sizes.value[1] / sizes.value[0], 0, backgrounds[difference].frames + 1};
    team.each(count, [&](int i) { scratch.cells[i] = weighed(own[i], fit.level); });
    start(team, scratch, fit);
    float scale = 0.1F;
    for (int pass = 0; pass < kPasses; ++pass) scale = refine(team, scratch, scale, fit);
    team.each(1, [&](int) { backgrounds[difference] = fit; });
  }

  /// Air counts little, and bright tissue no more than other. Noise and pulsation make a cell incoherent.
  TACTUS_PORTABLE static Cell weighed(const CellMeans& mean, float level) {
    const float size = mean.value[2];
    if (!(size > 1e-6F * level)) return {};
    const Complex direction{mean.value[0] / size, mean.value[1] / size};
    const float brightness = squared(size / (0.3F * level));
    return {turns_of(direction), squared(squared(norm(direction))) * brightness / (1 + brightness),
            mean.value[3] / size, mean.value[4] / size};
  }

  /// Takes the slopes from neighbours' differences, which wraps do not disturb.
  template <class Team>
  TACTUS_PORTABLE void start(const Team& team, Scratch& scratch, Background& fit) const {
    const Extent size = grid.cells();
    const Cell* cells = scratch.cells;
    const Total steps = scratch.total.of(team, size.area(), [&](int i) {
      const auto step_to = [&](bool exists, int other) {
        if (!exists) return Complex{};
        return phasor(cells[other].turns - cells[i].turns) * (cells[i].weight * cells[other].weight);
      };
      const Complex right = step_to((i + 1) % size.width != 0, i + 1);
      const Complex down = step_to(i + size.width < size.area(), i + size.width);
      return Total{right.re, right.im, down.re, down.im};
    });
    fit.per_column = turns_of({steps.value[0], steps.value[1]}) / grid.side();
    fit.per_row = turns_of({steps.value[2], steps.value[3]}) / grid.side();
    const Total rest = scratch.total.of(team, size.area(), [&](int i) {
      const Complex value = phasor(cells[i].turns - fit.at(cells[i].x, cells[i].y)) * cells[i].weight;
      return Total{value.re, value.im};
    });
    fit.offset = turns_of({rest.value[0], rest.value[1]});
  }

  /// Takes one step of least squares with Geman and McClure's weights, in which a cell that is `scale` off
  /// counts a quarter. Returns the next scale. It shrinks to the noise, and so shuts out steady flow.
  template <class Team>
  TACTUS_PORTABLE float refine(const Team& team, Scratch& scratch, float scale, Background& fit) const {
    const float middle_x = 0.5F * grid.matrix.width;
    const float middle_y = 0.5F * grid.matrix.height;
    Total sums = scratch.total.of(team, grid.cells().area(), [&](int i) {
      const Cell& cell = scratch.cells[i];
      const float off = wrapped(cell.turns - fit.at(cell.x, cell.y));
      const float w = cell.weight / squared(1 + squared(off / scale));
      const float x = cell.x - middle_x;
      const float y = cell.y - middle_y;
      return Total{w,         w * x,   w * y,       w * x * x,   w * x * y,
                   w * y * y, w * off, w * off * x, w * off * y, w * off * off};
    });
    const float weight = sums.value[0];
    if (!(weight > 0)) return scale;
    for (float& value : sums.value) value /= weight;
    const float* mean = sums.value;
    // The ridge keeps the slope across a thin object from running away.
    const float ridge = 0.25F * squared(grid.side());
    const float xx = mean[3] - squared(mean[1]) + ridge;
    const float xy = mean[4] - mean[1] * mean[2];
    const float yy = mean[5] - squared(mean[2]) + ridge;
    const float along_x = mean[7] - mean[6] * mean[1];
    const float along_y = mean[8] - mean[6] * mean[2];
    const float per_column = (yy * along_x - xy * along_y) / (xx * yy - xy * xy);
    const float per_row = (xx * along_y - xy * along_x) / (xx * yy - xy * xy);
    fit.offset += mean[6] - per_column * (mean[1] + middle_x) - per_row * (mean[2] + middle_y);
    fit.per_column += per_column;
    fit.per_row += per_row;
    fit.static_share = weight / grid.cells().area();
    const float variance = mean[9] - squared(mean[6]) - per_column * along_x - per_row * along_y;
    return clamped(2.5F * sqrtf(larger(variance, 0.0F)), 0.002F, 0.7F * scale);
  }
};

}  // namespace tactus::flow
