// The rays of a cone beam in a volume, after Joseph (1982): a ray takes one sample in each plane of voxels
// across the axis that it follows most closely. The planes belong to the volume, so an integral changes
// smoothly as the volume moves. Positions are in voxels, whose centres lie at whole numbers.
#pragma once

#include <cmath>

#include "kernels/extent.hpp"
#include "kernels/math/pixel_math.hpp"
#include "kernels/math/transform.hpp"

namespace tactus {

/// Returns the position of a view's pixel, as ViewGeometry defines it.
inline Millimetres pixel_position(const ViewGeometry& view, Extent matrix, double x, double y) {
  return view.detector + view.u * (x - (matrix.width - 1) / 2.0) + view.v * (y - (matrix.height - 1) / 2.0);
}

template <class T>
Vec3<float> to_floats(const Vec3<T>& vector) {
  return {static_cast<float>(vector.x), static_cast<float>(vector.y), static_cast<float>(vector.z)};
}

/// A view as a volume sees it.
struct RayCone {
  Vec3<float> source;
  Vec3<float> to_first_pixel;
  Vec3<float> u;
  Vec3<float> v;
  bool is_parallel =
      false;  ///< then u and v move the source, which is the first pixel's, and not the direction

  static RayCone of(const ViewGeometry& view, Extent matrix, const Transform& room_to_voxels) {
    const auto in_voxels = [&](const Millimetres& vector) {
      return to_floats(move_direction(room_to_voxels, vector));
    };
    return {to_floats(move_point(room_to_voxels, view.source)),
            in_voxels(pixel_position(view, matrix, 0, 0) - view.source), in_voxels(view.u),
            in_voxels(view.v)};
  }

  TACTUS_PORTABLE Vec3<float> start(int x, int y) const { return is_parallel ? moved(source, x, y) : source; }
  TACTUS_PORTABLE Vec3<float> direction(int x, int y) const {
    return is_parallel ? to_first_pixel : moved(to_first_pixel, x, y);
  }
  TACTUS_PORTABLE Vec3<float> moved(const Vec3<float>& point, int x, int y) const {
    return point + u * static_cast<float>(x) + v * static_cast<float>(y);
  }
};

TACTUS_PORTABLE float along(int axis, const Vec3<float>& vector) {
  return axis == 0 ? vector.x : axis == 1 ? vector.y : vector.z;
}

struct Ray {
  int axis;
  bool descends;       ///< whether it crosses the planes from the last to the first
  int first_plane;     ///< is the first plane that the ray crosses inside the volume
  int end_plane;       ///< not above `first_plane` if it misses
  Vec3<float> origin;  ///< where its line meets plane 0
  Vec3<float> step;    ///< leads to the next plane
  float step_mm;

  TACTUS_PORTABLE bool hits() const { return first_plane < end_plane; }
  TACTUS_PORTABLE Vec3<float> at(float plane) const { return origin + step * plane; }
};

/// A volume whose outermost voxels are empty, so that it fades to nothing inside its box.
struct RayBox {
  Vec3<float> last_voxel;
  Vec3<float> steps_mm[3];

  static RayBox of(const VoxelGrid& grid) {
    return {to_floats(Vec3<int>{grid.size[0] - 1, grid.size[1] - 1, grid.size[2] - 1}),
            {to_floats(grid.steps[0]), to_floats(grid.steps[1]), to_floats(grid.steps[2])}};
  }

  /// The half-line from the source through a pixel. It does not end at the detector.
  TACTUS_PORTABLE Ray trace(const RayCone& cone, int x, int y) const {
    const Vec3<float> direction = cone.direction(x, y);
    const Vec3<float> speed{std::abs(direction.x), std::abs(direction.y), std::abs(direction.z)};
    const int axis = speed.x >= larger(speed.y, speed.z) ? 0 : speed.y >= speed.z ? 1 : 2;
    const bool descends = along(axis, direction) < 0;
    const Vec3<float> source = cone.start(x, y);
    const float source_plane = along(axis, source);
    const Vec3<float> step = direction * (1 / along(axis, direction));
    const Vec3<float> origin = source - step * source_plane;

    float from = descends ? 1 : source_plane;
    float to = descends ? source_plane : INFINITY;
    clip(origin.x, step.x, last_voxel.x, from, to);
    clip(origin.y, step.y, last_voxel.y, from, to);
    clip(origin.z, step.z, last_voxel.z, from, to);
    const float last_plane = along(axis, last_voxel);
    return {axis,
            descends,
            static_cast<int>(std::ceil(clamped(from, 1.0F, last_plane))),
            static_cast<int>(clamped(to, 0.0F, last_plane - 1)) + 1,
            origin,
            step,
            length(steps_mm[0] * step.x + steps_mm[1] * step.y + steps_mm[2] * step.z)};
  }

 private:
  /// Narrows the planes to those in which one coordinate lies between 0 and `last`.
  TACTUS_PORTABLE static void clip(float origin, float step, float last, float& from, float& to) {
    constexpr float kLeastStep = 1e-12F;  // keeps 0 · ∞ from a ray that runs along a face
    const float planes_per_voxel = 1 / (std::abs(step) < kLeastStep ? kLeastStep : step);
    const float at_zero = -origin * planes_per_voxel;
    const float at_last = (last - origin) * planes_per_voxel;
    from = larger(from, smaller(at_zero, at_last));
    to = smaller(to, larger(at_zero, at_last));
  }
};

}  // namespace tactus
