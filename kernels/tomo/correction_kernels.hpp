// Corrections of line integrals for metal, scatter and beam hardening. Kernels of two indices take a pixel or
// a cell, and its view.
#pragma once

#include <cstdint>

#include "kernels/tomo/integral_kernels.hpp"
#include "kernels/tomo/view_rows.hpp"

namespace tactus {

/// The line integrals of a batch of views, in device memory.
struct IntegralViews {
  RowLayout layout;
  float* values;

  TACTUS_PORTABLE float& at(int column, int row, int view) const {
    return values[view * layout.size.area() + layout.pixel(column, row)];
  }
};

/// Images of fewer pixels than the views, each of which stands for `bin` columns and rows of a RowLayout.
struct BinnedViews {
  Extent size;
  Vec3<float> bin;  ///< z is not used
  const float* values;

  /// Interpolates linearly at a pixel of the views.
  TACTUS_PORTABLE float at(int column, int row, int view) const {
    const float x = clamped((column + 0.5F) / bin.x - 0.5F, 0.0F, size.width - 1.0F);
    const float y = clamped((row + 0.5F) / bin.y - 0.5F, 0.0F, size.height - 1.0F);
    const int left = static_cast<int>(x);
    const int top = static_cast<int>(y);
    const int right = smaller(left + 1, size.width - 1);
    const int upper = (view * size.height + top) * size.width;
    const int lower = (view * size.height + smaller(top + 1, size.height - 1)) * size.width;
    const float above = values[upper + left] + (x - left) * (values[upper + right] - values[upper + left]);
    const float below = values[lower + left] + (x - left) * (values[lower + right] - values[lower + left]);
    return above + (y - top) * (below - above);
  }
};

/// Averages line integrals, which keeps them linear in the object, and gives the mean as a transmission.
struct BinViews {
  IntegralViews views;
  Extent bin;
  Extent size;
  float* transmissions;

  TACTUS_PORTABLE void operator()(int cell, int view) const {
    const int left = cell % size.width * bin.width;
    const int top = cell / size.width * bin.height;
    float sum = 0;
    for (int row = top; row < top + bin.height; ++row) {
      for (int column = left; column < left + bin.width; ++column) sum += views.at(column, row, view);
    }
    transmissions[view * size.area() + cell] = expf(-sum / bin.area());
  }
};

/// The trace of metal is the pixels whose rays meet it.
struct MarkTrace {
  Extent size;
  BinnedViews metal_mm;
  float least_mm;
  std::uint8_t* trace;  ///< [view][row][column]

  TACTUS_PORTABLE void operator()(int pixel, int view) const {
    trace[view * size.area() + pixel] =
        metal_mm.at(pixel % size.width, pixel / size.width, view) > least_mm ? 1 : 0;
  }
};

/// Replaces the trace by the prior's integrals, plus what they miss on either side of it, interpolated along
/// the row. It reads only pixels outside the trace, so it works in place.
struct FillTrace {
  IntegralViews views;
  const std::uint8_t* trace;
  const Range* lit;
  BinnedViews prior;
  float prior_scale;
  int side_pixels;  ///< are averaged on either side, since their noise becomes a streak

  TACTUS_PORTABLE void operator()(int pixel, int view) const {
    const Extent size = views.layout.size;
    if (trace[view * size.area() + pixel] == 0) return;
    const int column = pixel % size.width;
    const int row = pixel / size.width;
    if (!lit[row].contains(column)) return;
    const Side left = side(column, row, view, -1);
    const Side right = side(column, row, view, 1);
    const float share = !right.exists  ? 0
                        : !left.exists ? 1
                                       : (column - left.column) / (right.column - left.column);
    views.at(column, row, view) =
        prior_scale * prior.at(column, row, view) + left.residual + share * (right.residual - left.residual);
  }

 private:
  struct Side {
    bool exists;
    float column;
    float residual;
  };

  TACTUS_PORTABLE Side side(int column, int row, int view, int step) const {
    const std::uint8_t* marks = trace + (view * views.layout.size.height + row) * views.layout.size.width;
    const Range columns = lit[row];
    while (columns.contains(column) && marks[column] != 0) column += step;
    float sum = 0;
    int count = 0;
    for (; count < side_pixels && columns.contains(column) && marks[column] == 0; ++count, column += step)
      sum += views.at(column, row, view) - prior_scale * prior.at(column, row, view);
    return {count > 0, column - step * (count + 1) / 2.0F, sum / larger(count, 1)};
  }
};

/// How much radiation each cell of the detector spreads over the others, from a sample of its pixels. What
/// the object scatters grows with the path and fades with the transmission (Ohnesorge, Flohr and
/// Klingenbeck-Regn 1999). The detector's glare follows the transmission.
struct SampleScatterSources {
  static constexpr int kSamples = 6;

  IntegralViews views;
  Extent cells;
  float object_share;
  float glare_share;
  float* transmissions;
  float* sources;

  TACTUS_PORTABLE void operator()(int cell, int view) const {
    const Extent size = views.layout.size;
    const int cell_row = cell / cells.width;
    float transmitted = 0;
    float scattered = 0;
    for (int j = 0; j < kSamples; ++j) {
      const int row = (2 * (cell_row * kSamples + j) + 1) * size.height / (2 * kSamples * cells.height);
      for (int i = 0; i < kSamples; ++i) {
        const int column =
            (2 * (cell % cells.width * kSamples + i) + 1) * size.width / (2 * kSamples * cells.width);
        const float integral = views.at(column, row, view);
        const float transmission = expf(-integral);
        transmitted += transmission;
        scattered += transmission * integral;
      }
    }
    constexpr float kShare = 1.0F / (kSamples * kSamples);
    transmissions[view * cells.area() + cell] = kShare * transmitted;
    sources[view * cells.area() + cell] =
        kShare * (object_share * larger(scattered, 0.0F) + glare_share * transmitted);
  }
};

/// A Gaussian mean along the rows or the columns of the cells, plus a constant.
struct SpreadScatter {
  Extent cells;
  bool along_rows;
  float deviation_cells;
  float constant;
  const float* input;
  float* output;

  TACTUS_PORTABLE void operator()(int cell, int view) const {
    const int place = along_rows ? cell % cells.width : cell / cells.width;
    const int step = along_rows ? 1 : cells.width;
    float sum = 0;
    float weights = 0;
    for (int other = 0; other < (along_rows ? cells.width : cells.height); ++other) {
      const float weight = expf(-squared((other - place) / deviation_cells) / 2);
      sum += weight * input[view * cells.area() + cell + (other - place) * step];
      weights += weight;
    }
    output[view * cells.area() + cell] = sum / weights + constant;
  }
};

/// A view's level of air was measured with its scatter. This gives the share of that level which is primary
/// radiation, or 1 if the view shows no air.
struct FindPrimaryAir {
  int cells;
  const float* transmissions;
  const float* scatter;
  float* air;

  TACTUS_PORTABLE void operator()(int view) const {
    int brightest = view * cells;
    for (int cell = brightest + 1; cell < (view + 1) * cells; ++cell)
      brightest = transmissions[cell] > transmissions[brightest] ? cell : brightest;
    air[view] = larger(1 - scatter[brightest] * smaller(transmissions[brightest], 1.0F), 0.5F);
  }
};

struct SubtractScatter {
  /// Beyond this share of a pixel's signal, ever less is taken, so that noise cannot empty the pixel.
  static constexpr float kMostShare = 0.85F;

  IntegralViews views;
  BinnedViews scatter;
  const float* air;

  TACTUS_PORTABLE void operator()(int pixel, int view) const {
    const int column = pixel % views.layout.size.width;
    const int row = pixel / views.layout.size.width;
    float& integral = views.at(column, row, view);
    const float share = scatter.at(column, row, view) * expf(integral);
    const float primary =
        share < kMostShare ? 1 - share : squared(1 - kMostShare) / (1 - 2 * kMostShare + share);
    integral += line_integral(primary / air[view]);
  }
};

/// A beam hardens most in its first centimetres, so the correction grows more slowly than a square.
struct UndoHardening {
  static constexpr float kHalvingIntegral = 10;

  float coefficient;
  float* integrals;

  TACTUS_PORTABLE void operator()(int pixel) const {
    const float integral = larger(integrals[pixel], 0.0F);
    integrals[pixel] += coefficient * squared(integral) / (1 + integral / kHalvingIntegral);
  }
};

}  // namespace tactus
