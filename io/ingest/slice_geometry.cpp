#include "io/ingest/slice_geometry.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tactus::io {
namespace {

bool is_direction(const std::array<float, 3>& vector) {
  return std::hypot(vector[0], vector[1], vector[2]) > 0.5F;
}

std::array<float, 3> cross(const std::array<float, 3>& a, const std::array<float, 3>& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

bool lies_apart(const SliceGeometry& earlier, const SliceGeometry& later, float apart_mm) {
  constexpr float kCosineApart = 0.99F;
  float distance_mm = 0;
  float along = 0;
  float squared_length = 0;
  for (int axis = 0; axis < 3; ++axis) {
    distance_mm += (later.position_mm[axis] - earlier.position_mm[axis]) * earlier.slice_direction[axis];
    along += later.slice_direction[axis] * earlier.slice_direction[axis];
    squared_length += earlier.slice_direction[axis] * earlier.slice_direction[axis];
  }
  return std::abs(distance_mm) > apart_mm || std::abs(along) < kCosineApart * squared_length;
}

}  // namespace

bool states_orientation(const mrd::AcquisitionHeader& header) {
  const SliceGeometry aligned{.read_direction = header.read_dir, .phase_direction = header.phase_dir};
  return is_direction(aligned.read_direction) && is_direction(aligned.phase_direction);
}

SliceGeometry stated_geometry(const mrd::AcquisitionHeader& header, Notes& notes) {
  SliceGeometry geometry{header.position, header.read_dir, header.phase_dir, header.slice_dir,
                         header.patient_table_position};
  if (!states_orientation(header)) {
    notes.say("the readouts have no orientation; a transverse slice is assumed");
    geometry = {.position_mm = geometry.position_mm, .table_position_mm = geometry.table_position_mm};
  } else if (!is_direction(geometry.slice_direction)) {
    geometry.slice_direction = cross(geometry.read_direction, geometry.phase_direction);
  }
  return geometry;
}

SliceGeometry turned_by_180_degrees(SliceGeometry geometry) {
  // Subtracting from zero keeps "-0" out of the outputs.
  for (float& part : geometry.read_direction) part = 0 - part;
  for (float& part : geometry.phase_direction) part = 0 - part;
  return geometry;
}

SliceGeometry moved_along_normal(SliceGeometry geometry, float distance_mm) {
  for (int axis = 0; axis < 3; ++axis)
    geometry.position_mm[axis] += distance_mm * geometry.slice_direction[axis];
  return geometry;
}

bool is_another_plane(const SliceGeometry& earlier, const SliceGeometry& later, float thickness_mm) {
  const float apart_mm = std::clamp(0.45F * thickness_mm, 2.0F, 5.0F);  // slices may overlap by half
  return lies_apart(earlier, later, apart_mm);
}

bool overlaps(const SliceGeometry& earlier, const SliceGeometry& later, float thickness_mm) {
  constexpr float kRounding = 0.99F;  // Slices that touch do not overlap.
  return !lies_apart(earlier, later, kRounding * thickness_mm);
}

}  // namespace tactus::io
