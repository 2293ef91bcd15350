#include "io/plane.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "io/scan.hpp"

namespace tactus::io {
namespace {

/// Returns 0 for a position that is no number, which thus never moves a plane.
float length_between(const std::array<float, 3>& a, const std::array<float, 3>& b) {
  const float length = std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
  return std::isfinite(length) ? length : 0;
}

}  // namespace

float PlaneDistance::over(const PlaneDistance& unit) const {
  return std::max(mm / unit.mm, degrees / unit.degrees);
}

PlaneDistance distance_between(const SliceGeometry& a, const SliceGeometry& b) {
  const float chord = std::max(length_between(a.read_direction, b.read_direction),
                               length_between(a.phase_direction, b.phase_direction));
  return {.mm = std::max(length_between(a.position_mm, b.position_mm),
                         length_between(a.table_position_mm, b.table_position_mm)),
          .degrees = std::asin(std::min(chord / 2, 1.0F)) * 360 / std::numbers::pi_v<float>};
}

}  // namespace tactus::io
