// Where points of the room fall on a view.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/xray/rays.hpp"

namespace tactus::registration {

inline Vec3<double> unit(const Vec3<double>& vector) { return vector * (1 / length(vector)); }

/// Right-handed axes at `origin`: the third along `forward`, and the first as near to `right` as can be.
inline Transform frame_along(const Vec3<double>& forward, const Vec3<double>& right,
                             const Millimetres& origin = {}) {
  const Vec3<double> third = unit(forward);
  const Vec3<double> second = unit(cross(third, right));
  return from_columns(cross(second, third), second, third, origin);
}

/// A rectangle of a view's pixels.
struct Window {
  int left;
  int top;
  Extent size;
};

class Projection {
 public:
  Projection(const ViewGeometry& view, Extent matrix)
      : matrix_(matrix),
        to_rays_(inverse(
            from_columns(view.u, view.v, pixel_position(view, matrix, 0, 0) - view.source, view.source))) {}

  /// Returns the column, the row, and the share of the way from the source to the detector.
  Vec3<double> pixel_of(const Millimetres& point) const {
    const Vec3<double> ray = move_point(to_rays_, point);
    return {ray.x / ray.z, ray.y / ray.z, ray.z};
  }

  /// The part of the view in which the volume casts a shadow, with two empty pixels around it.
  Window shadow_of(const VoxelGrid& grid, const Transform& pose) const {
    constexpr double kMargin = 2;
    const Transform voxels_to_room = compose(pose, placement(grid));
    double left = INFINITY;
    double top = INFINITY;
    double right = -left;
    double bottom = -top;
    for (int corner = 0; corner < 8; ++corner) {
      const auto index = [&](int axis) { return (corner >> axis & 1) * (grid.size[axis] - 1.0); };
      const Vec3<double> pixel = pixel_of(move_point(voxels_to_room, {index(0), index(1), index(2)}));
      if (!(pixel.z > 0)) return {0, 0, matrix_};
      left = std::min(left, pixel.x);
      right = std::max(right, pixel.x);
      top = std::min(top, pixel.y);
      bottom = std::max(bottom, pixel.y);
    }
    const auto within = [](double at, int side) { return static_cast<int>(clamped<double>(at, 0, side)); };
    const int x = within(left - kMargin, matrix_.width);
    const int y = within(top - kMargin, matrix_.height);
    return {
        x,
        y,
        {within(right + kMargin + 2, matrix_.width) - x, within(bottom + kMargin + 2, matrix_.height) - y}};
  }

 private:
  Extent matrix_;
  Transform to_rays_;
};

/// The side of a pixel, as it appears at `point`.
inline double pixel_mm_at(const ViewGeometry& view, const Millimetres& point) {
  const Vec3<double> normal = cross(view.u, view.v);
  return std::sqrt(length(normal)) * length(point - view.source) /
         std::abs(dot(view.detector - view.source, unit(normal)));
}

}  // namespace tactus::registration
