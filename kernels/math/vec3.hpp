#pragma once

#include <cmath>

#include "kernels/portable.hpp"

namespace tactus {

/// A point or a direction in space.
template <class T>
struct Vec3 {
  T x;
  T y;
  T z;

  TACTUS_PORTABLE Vec3 operator+(const Vec3& other) const { return {x + other.x, y + other.y, z + other.z}; }
  TACTUS_PORTABLE Vec3 operator-(const Vec3& other) const { return {x - other.x, y - other.y, z - other.z}; }
  TACTUS_PORTABLE Vec3 operator*(T factor) const { return {x * factor, y * factor, z * factor}; }
  bool operator==(const Vec3&) const = default;
};

template <class T>
TACTUS_PORTABLE T dot(const Vec3<T>& a, const Vec3<T>& b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}

template <class T>
TACTUS_PORTABLE Vec3<T> cross(const Vec3<T>& a, const Vec3<T>& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

template <class T>
TACTUS_PORTABLE T length(const Vec3<T>& vector) {
  return std::sqrt(dot(vector, vector));
}

}  // namespace tactus
