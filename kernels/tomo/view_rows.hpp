// The rows of views as the filter takes them: weighted, and continued where they are cut off.
#pragma once

#include "kernels/range.hpp"
#include "kernels/xray/rays.hpp"

namespace tactus {

/// A walk through a detector's pixels in which rows run the way that the source moves. That may be down the
/// detector's columns.
struct RowLayout {
  Extent size;
  int column_step;
  int row_step;

  TACTUS_PORTABLE int pixel(int column, int row) const { return column * column_step + row * row_step; }
};

/// A view's rays in a frame that turns with it: x sideways, y towards the axis, z along that.
struct ViewFan {
  RayCone rays;
  float scale;       ///< multiplies all of the view's values
  float turned_rad;  ///< since the beginning of the arc
};

inline constexpr ViewFan kUnweighted{{{}, {0, 1, 0}, {}, {}}, 1, 0};

/// Every line through the object has to count once, however often it is measured.
struct Redundancy {
  enum class Kind {
    kEven,            ///< all alike, which ViewFan::scale takes care of
    kShortScan,       ///< Parker (1982), with all of the arc put to use
    kOffsetDetector,  ///< Wang (2002)
  };
  Kind kind = Kind::kEven;
  float arc_rad = 0;
  float overlap_rad = 0;  ///< the fan angle of the short side, with the sign of the long one

  TACTUS_PORTABLE float weight(float turned_rad, float fan_rad) const {
    if (kind == Kind::kEven) return 1;
    if (kind == Kind::kOffsetDetector) return rise(1 + fan_rad / overlap_rad, 2);
    const float spare_rad = arc_rad - kPi;
    return rise(turned_rad, spare_rad - 2 * fan_rad) * rise(arc_rad - turned_rad, spare_rad + 2 * fan_rad);
  }

 private:
  static constexpr float kPi = 3.14159265F;

  /// Rises from 0 to 1. Where an arc is too short, the length is not positive: those rays are measured once.
  TACTUS_PORTABLE static float rise(float at, float length) {
    return at >= length ? 1 : at <= 0 ? 0 : squared(sinf(kPi / 2 * at / length));
  }
};

struct WeighColumns {
  Redundancy redundancy;
  Extent size;
  const ViewFan* fans;
  float* weights;  ///< [view][column]

  TACTUS_PORTABLE void operator()(int column, int view) const {
    const ViewFan& fan = fans[view];
    const Vec3<float> ray = fan.rays.direction(column, size.height / 2);
    weights[view * size.width + column] = fan.scale * redundancy.weight(fan.turned_rad, atan2f(ray.x, ray.y));
  }
};

/// One weighted row of a view, which can be read at any column.
struct WeightedRow {
  const float* integrals;
  int step;
  const float* weights;
  Vec3<float> first_ray;
  Vec3<float> ray_step;
  Range lit;
  int padding;  ///< columns over which it fades beyond those

  TACTUS_PORTABLE float inside(int column) const {
    const Vec3<float> ray = first_ray + ray_step * static_cast<float>(column);
    return integrals[column * step] * weights[column] * ray.y / length(ray);
  }

  TACTUS_PORTABLE float operator()(int column) const {
    const int beyond = larger(0, larger(lit.begin - column, column + 1 - lit.end));
    if (beyond > padding || lit.empty()) return 0;
    const float left = 1 - beyond / (padding + 1.0F);
    return inside(clamped(column, lit.begin, lit.end - 1)) * left * left * (3 - 2 * left);
  }
};

/// The rows of a batch of views. Its arrays are in device memory.
struct ViewRows {
  RowLayout layout;
  int view_step;
  const float* integrals;
  const ViewFan* fans;
  const float* weights;  ///< are the result of WeighColumns
  const Range* lit;      ///< has for each row the columns that no shutter covers
  int padding;           ///< is the padding of a row that is lit from end to end

  TACTUS_PORTABLE WeightedRow row(int view, int y) const {
    const RayCone& rays = fans[view].rays;
    return {integrals + view * view_step + layout.pixel(0, y),
            layout.column_step,
            weights + view * layout.size.width,
            rays.direction(0, y),
            rays.u,
            lit[y],
            padding * lit[y].size() / layout.size.width};
  }
};

}  // namespace tactus
