// The collimator's edge, which stays in place while the anatomy moves behind it.
//
// A mask is the anatomy times the collimator's shadow. Continuing the open field outwards separates the two,
// so that only the anatomy is moved.
#pragma once

#include "kernels/xray/field_kernels.hpp"
#include "kernels/xray/subtraction/blade_kernels.hpp"

namespace tactus {

struct FindFieldCentre {
  OpenField field;
  FieldEdge* edge;

  TACTUS_PORTABLE Sums<3> operator()(int cell) const {
    const int x = field.grid.x_of(cell);
    const int y = field.grid.y_of(cell);
    return field.contains(x, y) ? Sums<3>{1, 1.0F * x, 1.0F * y} : Sums<3>{};
  }

  TACTUS_PORTABLE void finish(const Sums<3>& sums) const {
    edge->centre_x = sums.value[1] / larger(sums.value[0], 1.0F);
    edge->centre_y = sums.value[2] / larger(sums.value[0], 1.0F);
  }
};

/// The open cells end well inside the field. From there, each ray goes on to the foot of the penumbra.
struct TraceFieldEdge {
  static constexpr int kStepsOfCell = 4;
  static constexpr int kMostSteps = 12 * kStepsOfCell;

  OpenField field;
  Plane mask;
  const FieldEdge* edge;
  const Blade* blades;
  float* reaches_px;

  TACTUS_PORTABLE void operator()(int ray) const {
    const int side = ray / (FieldEdge::kRaysOfSide + 1);
    const float across = ray % (FieldEdge::kRaysOfSide + 1) * (2.0F / FieldEdge::kRaysOfSide) - 1;
    const float along = side % 2 == 0 ? -1 : 1;
    const float dx = side < 2 ? along : across;
    const float dy = side < 2 ? across : along;
    const float to_blade = reach_to_blade(blades, field.grid.image, edge->centre_x, edge->centre_y, dx, dy);
    reaches_px[ray] = smaller(reach_along(dx, dy), to_blade);
  }

  TACTUS_PORTABLE float reach_along(float dx, float dy) const {
    const SampleGrid& grid = field.grid;
    const float x = edge->centre_x;
    const float y = edge->centre_y;
    const float border = smaller((dx > 0 ? grid.image.width - 1 - x : x) / larger(fabsf(dx), 1e-6F),
                                 (dy > 0 ? grid.image.height - 1 - y : y) / larger(fabsf(dy), 1e-6F));
    const float cell_px = larger(grid.cell_width, grid.cell_height);
    const float step = larger(cell_px / kStepsOfCell, 1.0F);
    const auto column_at = [&](float reach) { return nearest_pixel(x + reach * dx); };
    const auto row_at = [&](float reach) { return nearest_pixel(y + reach * dy); };

    float open = border;
    while (open > 0 && !field.contains(column_at(open), row_at(open))) open -= step;
    if (open <= 0) return FieldEdge::kUnbounded;
    const auto level = [&](int steps) {
      const float reach = smaller(open + steps * step, border);
      return mean_around(mask, grid.image, x + reach * dx, y + reach * dy);
    };
    // The outermost cells never count as open, and only a black rim within them is an edge.
    const float closed = smaller(open + step, border);
    const int column = grid.column_at(column_at(closed));
    const int row = grid.row_at(row_at(closed));
    const bool is_outermost =
        column == 0 || row == 0 || column == grid.cells.width - 1 || row == grid.cells.height - 1;
    if (is_outermost && level(kMostSteps) > 0.4F * level(0)) return FieldEdge::kUnbounded;

    // Anatomy may darken towards the edge too, but by no such factor as the blades do.
    const float black = 0.02F * level(0);
    int foot = 0;
    float steepest = 0;
    float behind = 0;
    for (int steps = 0; steps < kMostSteps && open + steps * step < border; ++steps) {
      const float rise = octaves(level(steps - 1) + black) - octaves(level(steps + 1) + black);
      if (fabsf(rise) <= fabsf(steepest)) continue;
      steepest = rise;
      foot = steps;
      behind = level(steps + 1);
    }
    // The penumbra ends where its slope has mostly died away.
    const int middle = foot;
    float greatest_slope = 0;
    for (float last = behind; foot > -kStepsOfCell; --foot) {
      const float slope = (level(foot) - last) * steepest;
      if (slope < 0.3F * greatest_slope) break;
      greatest_slope = larger(greatest_slope, slope);
      last = level(foot);
    }
    return larger(smaller(open + (foot - 0.2F * (middle - foot)) * step, border), 0.0F);
  }
};

/// Shortens the few rays that have missed an edge which their neighbours found. This is a morphological
/// opening, so a slanted edge stays as it is.
struct EvenFieldEdge {
  static constexpr int kNeighbours = 12;

  const float* reaches_px;
  FieldEdge* edge;

  TACTUS_PORTABLE void operator()(int ray) const {
    const int first = ray - ray % (FieldEdge::kRaysOfSide + 1);
    float longest = 0;
    for (int middle = ray - kNeighbours; middle <= ray + kNeighbours; ++middle) {
      float shortest = FieldEdge::kUnbounded;
      TACTUS_UNROLL
      for (int i = -kNeighbours; i <= kNeighbours; ++i)
        shortest = smaller(shortest, reaches_px[clamped(middle + i, first, first + FieldEdge::kRaysOfSide)]);
      longest = larger(longest, shortest);
    }
    edge->reach_px[ray] = longest;
  }
};

/// Gives the mask within the open field, and beyond it the level at its edge.
struct ContinueField {
  Plane mask;
  Extent matrix;
  const FieldEdge* edge;
  StorePixel anatomy;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const float share = edge->open_share(x, y);
    const float at_edge = mean_around(mask, matrix, edge->centre_x + share * (x - edge->centre_x),
                                      edge->centre_y + share * (y - edge->centre_y));
    const float own = mask(x, y);
    anatomy(x, y, share < 1 ? at_edge : own);
  }
};

/// Gives 0 for the open pixels of a binned image, and NaN for the others.
struct MarkClosedPixels {
  const FieldEdge* edge;
  int binning;
  StorePixel store;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const float share = edge->open_share((x + 0.5F) * binning - 0.5F, (y + 0.5F) * binning - 0.5F);
    store(x, y, share < 1 ? NAN : 0);
  }
};

}  // namespace tactus
