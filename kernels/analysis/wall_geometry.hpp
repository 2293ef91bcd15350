// Points and ellipses in an image. Lengths are in pixels, x runs along a row, and (0, 0) is the centre of the
// first pixel.
#pragma once

#include <numbers>

#include "kernels/extent.hpp"
#include "kernels/math/pixel_math.hpp"
#include "kernels/sums.hpp"

namespace tactus::analysis {

struct Point {
  float x;
  float y;

  TACTUS_PORTABLE Point operator+(Point other) const { return {x + other.x, y + other.y}; }
  TACTUS_PORTABLE Point operator-(Point other) const { return {x - other.x, y - other.y}; }
  TACTUS_PORTABLE Point operator*(float factor) const { return {x * factor, y * factor}; }
};

TACTUS_PORTABLE float dot(Point a, Point b) { return a.x * b.x + a.y * b.y; }
TACTUS_PORTABLE float cross(Point a, Point b) { return a.x * b.y - a.y * b.x; }
TACTUS_PORTABLE float length(Point point) { return sqrtf(dot(point, point)); }

/// The unit vector of one of `rays` that share a full turn.
TACTUS_PORTABLE Point direction(float ray, int rays) {
  const float angle_rad = 2 * std::numbers::pi_v<float> * ray / rays;
#ifdef __CUDA_ARCH__
  return {__cosf(angle_rad), __sinf(angle_rad)};
#else
  return {cosf(angle_rad), sinf(angle_rad)};
#endif
}

/// The unit circle, stretched by a symmetric matrix. Unlike axes with a tilt, that does not spin when the
/// ellipse is nearly round, so a point on it keeps its place from frame to frame.
struct WallEllipse {
  Point centre;
  float xx;
  float xy;
  float yy;

  TACTUS_PORTABLE static WallEllipse circle(Point at, float radius_px) {
    return {at, radius_px, 0, radius_px};
  }

  /// Returns the radius of the circle with the same area.
  TACTUS_PORTABLE float radius_px() const { return sqrtf(xx * yy - xy * xy); }
  TACTUS_PORTABLE float axis_ratio() const {
    return squared(((xx + yy) / 2 + length({(xx - yy) / 2, xy})) / radius_px());
  }
  TACTUS_PORTABLE Point stretched(Point unit) const {
    return {xx * unit.x + xy * unit.y, xy * unit.x + yy * unit.y};
  }
  TACTUS_PORTABLE Point unstretched(Point offset) const {
    return Point{yy * offset.x - xy * offset.y, xx * offset.y - xy * offset.x} * (1 / (xx * yy - xy * xy));
  }
  /// Below 1 inside, above 1 outside.
  TACTUS_PORTABLE float radii_to(Point point) const { return length(unstretched(point - centre)); }
};

/// The ellipse with the centroid and second moments of the polygon origin + corner(0), origin + corner(1), ….
template <class Team, class Corner>
TACTUS_PORTABLE WallEllipse ellipse_of(const Team& team, Point origin, int corners, const Corner& corner) {
  const Sums<6> sums = team.sum(corners, [&](int index) {
    const Point a = corner(index);
    const Point b = corner(wrap(index + 1, corners));
    const Point both = a + b;
    const float area = cross(a, b) / 2;
    const auto moment = [&](float aa, float bb, float ab) { return area * (aa + bb + ab) / 12; };
    return Sums<6>{{area, area * both.x / 3, area * both.y / 3, moment(a.x * a.x, b.x * b.x, both.x * both.x),
                    moment(a.x * a.y, b.x * b.y, both.x * both.y),
                    moment(a.y * a.y, b.y * b.y, both.y * both.y)}};
  });
  const float area = sums.value[0];
  const Point centroid{sums.value[1] / area, sums.value[2] / area};
  // The matrix is the square root of four times the covariance.
  const float xx = 4 * (sums.value[3] / area - centroid.x * centroid.x);
  const float xy = 4 * (sums.value[4] / area - centroid.x * centroid.y);
  const float yy = 4 * (sums.value[5] / area - centroid.y * centroid.y);
  const float root = sqrtf(xx * yy - xy * xy);
  const float scale = 1 / sqrtf(xx + yy + 2 * root);
  return {origin + centroid, (xx + root) * scale, xy * scale, (yy + root) * scale};
}

/// An image of intensities that are not negative.
struct WallImage {
  Extent matrix;
  const float* pixels;
  float cavity_sign;  ///< 1 if the cavity is brighter than its wall, −1 if it is darker

  /// Bilinear. The border continues outwards.
  TACTUS_PORTABLE float operator()(Point point) const {
    const float x = clamped(point.x, 0.0F, matrix.width - 1.0F);
    const float y = clamped(point.y, 0.0F, matrix.height - 1.0F);
    const int left = static_cast<int>(x);
    const int top = static_cast<int>(y);
    const float* upper = pixels + top * matrix.width + left;
    const float* lower = top + 1 < matrix.height ? upper + matrix.width : upper;
    const int right = left + 1 < matrix.width ? 1 : 0;
    const float above = upper[0] + (x - left) * (upper[right] - upper[0]);
    const float below = lower[0] + (x - left) * (lower[right] - lower[0]);
    return above + (y - top) * (below - above);
  }

  /// The mean across a strip from `point` − `width` / 2 to `point` + `width` / 2, which calms the speckle
  /// between rays that are many pixels apart.
  TACTUS_PORTABLE float across(Point point, Point width, int samples) const {
    if (samples == 1) return (*this)(point);
    float sum = 0;
    for (int i = 0; i < samples; ++i) sum += (*this)(point + width * ((i + 0.5F) / samples - 0.5F));
    return sum / samples;
  }

  /// How many samples `across` needs for rays that are so far apart.
  TACTUS_PORTABLE static int samples_across(float width_px) {
    return static_cast<int>(clamped(width_px / 2, 1.0F, 6.0F));
  }

  TACTUS_PORTABLE bool contains(Point point) const {
    return point.x >= 0 && point.y >= 0 && point.x <= matrix.width - 1 && point.y <= matrix.height - 1;
  }
};

/// Rises from −1 to 1, and is ½ at `half`. An edge that is seen all round then beats a few strong ones.
TACTUS_PORTABLE float saturated(float value, float half) { return value / (fabsf(value) + half); }

/// Linear between the `Size` entries of a table, and constant beyond them.
template <int Size>
TACTUS_PORTABLE float interpolated(const float (&table)[Size], float place) {
  place = clamped(place, 0.0F, Size - 1.001F);
  const int below = static_cast<int>(place);
  return table[below] + (place - below) * (table[below + 1] - table[below]);
}

/// The mean of a table's entries from `first` to `last`. The entries at its ends continue outwards.
template <int Size>
TACTUS_PORTABLE float mean_between(const float (&table)[Size], int first, int last) {
  float sum = 0;
  for (int i = first; i <= last; ++i) sum += table[clamped(i, 0, Size - 1)];
  return sum / (last - first + 1);
}

/// What the ellipse search hands on. All floats, so that it can leave a stage as an array.
struct WallEllipses {
  float quality;  ///< is from 0 to 1; at 0 there is no wall, and the ellipses mean nothing
  WallEllipse inner;
  WallEllipse outer;
};

}  // namespace tactus::analysis
