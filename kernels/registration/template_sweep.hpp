// Slides templates of edge points over a view, at every turn and scale, and finds where each fits best. The
// view is given as its response to each direction of an edge, after Hinterstoisser et al. (2012), so a point
// costs one addition of a byte.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/extent.hpp"
#include "kernels/stream.hpp"

namespace tactus {

inline constexpr int kEdgeDirections = 16;
inline constexpr int kTemplatePoints = 128;

struct EdgePoint {
  float x;
  float y;
  float direction;  ///< of the gradient, from 0 to kEdgeDirections for a full turn
};

/// How a template lies on a view.
struct TemplatePlacement {
  float to_pixels[2][2];
  float turn;  ///< from 0 to kEdgeDirections

  /// Returns where a point's response lies, from that of the template's origin to direction 0.
  TACTUS_PORTABLE int offset_of(const EdgePoint& point, Extent map) const {
    const auto nearest = [](float value) { return static_cast<int>(std::floor(value + 0.5F)); };
    const int x = nearest(to_pixels[0][0] * point.x + to_pixels[0][1] * point.y);
    const int y = nearest(to_pixels[1][0] * point.x + to_pixels[1][1] * point.y);
    return ((nearest(point.direction + turn) & (kEdgeDirections - 1)) * map.height + y) * map.width + x;
  }
};

struct TemplatePeak {
  int sum;
  int position;  ///< of the template's origin in a map

  /// Of equal sums, the first position wins, so the order of comparisons does not matter.
  TACTUS_PORTABLE bool beats(const TemplatePeak& other) const {
    return sum > other.sum || (sum == other.sum && position < other.position);
  }
};

/// A work item tries one template in one placement, on a group of square tiles of positions.
struct TemplateSweep {
  static constexpr int kTileSide = 16;
  static constexpr int kTilesPerItem = 9;

  int templates;
  int placement_count;
  Extent tiles;
  int border;  ///< surrounds the tiles in a map, and is wider than any point lies from its origin
  const EdgePoint* points;  ///< [template][point]
  const TemplatePlacement* placements;
  const std::int8_t* responses;  ///< [direction][y][x]
  TemplatePeak* peaks;           ///< [template][placement][group]

  TACTUS_PORTABLE Extent map() const {
    return {tiles.width * kTileSide + 2 * border, tiles.height * kTileSide + 2 * border};
  }
  TACTUS_PORTABLE int groups() const { return divide_up(tiles.area(), kTilesPerItem); }
  TACTUS_PORTABLE int items() const { return templates * placement_count * groups(); }
  TACTUS_PORTABLE int template_of(int item) const { return item / groups() / placement_count; }
  TACTUS_PORTABLE int placement_of(int item) const { return item / groups() % placement_count; }
  TACTUS_PORTABLE int first_tile(int item) const { return item % groups() * kTilesPerItem; }
  TACTUS_PORTABLE int end_tile(int item) const {
    const int end = first_tile(item) + kTilesPerItem;
    return end < tiles.area() ? end : tiles.area();
  }
  TACTUS_PORTABLE int corner_of(int tile) const {
    return (border + tile / tiles.width * kTileSide) * map().width + border + tile % tiles.width * kTileSide;
  }
};

namespace cuda {
void sweep_templates(Stream& stream, const TemplateSweep& sweep);
}

/// Gives way to urgent work, and returns when all are done.
void sweep_templates(Stream& stream, const TemplateSweep& sweep);

}  // namespace tactus
