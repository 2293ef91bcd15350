// Moving points and directions between a volume's voxels and the room.
#pragma once

#include <cmath>

#include "kernels/math/volume.hpp"

namespace tactus {

/// Takes the unit vectors to `x`, `y` and `z`, and the origin to `shift`.
inline Transform from_columns(const Millimetres& x, const Millimetres& y, const Millimetres& z,
                              const Millimetres& shift) {
  return {{{x.x, y.x, z.x, shift.x}, {x.y, y.y, z.y, shift.y}, {x.z, y.z, z.z, shift.z}}};
}

inline Millimetres column(const Transform& transform, int index) {
  return {transform[0][index], transform[1][index], transform[2][index]};
}

inline Millimetres move_direction(const Transform& transform, const Millimetres& direction) {
  return column(transform, 0) * direction.x + column(transform, 1) * direction.y +
         column(transform, 2) * direction.z;
}

inline Millimetres move_point(const Transform& transform, const Millimetres& point) {
  return move_direction(transform, point) + column(transform, 3);
}

/// First `inner`, then `outer`.
inline Transform compose(const Transform& outer, const Transform& inner) {
  const auto moved = [&](int index) { return move_direction(outer, column(inner, index)); };
  return from_columns(moved(0), moved(1), moved(2), move_point(outer, column(inner, 3)));
}

inline double determinant(const Transform& transform) {
  return dot(column(transform, 0), cross(column(transform, 1), column(transform, 2)));
}

inline Transform inverse(const Transform& transform) {
  const double scale = 1 / determinant(transform);
  Transform result{};
  for (int axis = 0; axis < 3; ++axis) {
    const auto row = cross(column(transform, (axis + 1) % 3), column(transform, (axis + 2) % 3)) * scale;
    result[axis] = {row.x, row.y, row.z, -dot(row, column(transform, 3))};
  }
  return result;
}

/// Turns about the axis `turn_rad` through `pivot`, by the length of that vector, and then shifts.
inline Transform rigid_motion(const Vec3<double>& turn_rad, const Millimetres& shift,
                              const Millimetres& pivot = {}) {
  const double angle = length(turn_rad);
  const Vec3<double> axis = turn_rad * (angle > 0 ? 1 / angle : 0);
  const auto turned = [&, sine = std::sin(angle), cosine = std::cos(angle)](const Millimetres& vector) {
    return vector * cosine + cross(axis, vector) * sine + axis * (dot(axis, vector) * (1 - cosine));
  };
  return from_columns(turned({1, 0, 0}), turned({0, 1, 0}), turned({0, 0, 1}), pivot - turned(pivot) + shift);
}

/// Returns the transform from voxel indices to millimetres.
inline Transform placement(const VoxelGrid& grid) {
  return from_columns(grid.steps[0], grid.steps[1], grid.steps[2], grid.origin);
}

inline Millimetres centre_of(const VoxelGrid& grid) {
  return move_point(placement(grid),
                    Millimetres{grid.size[0] - 1.0, grid.size[1] - 1.0, grid.size[2] - 1.0} * 0.5);
}

}  // namespace tactus
