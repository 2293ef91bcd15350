#pragma once

#include <cstdint>
#include <vector>

#include "recon/registration/global/edge_templates.hpp"

namespace tactus::registration {

/// A view as templates are tried on it: how well an edge of each direction fits at each pixel.
class ResponseMap {
 public:
  static constexpr double kLargestScale = 1.3;

  /// Templates of scale 1 have pixels of `pixel_mm`, and are as deep as `middle`.
  ResponseMap(Stream& stream, const View& view, const Millimetres& middle, double pixel_mm);

  /// Has all that a sweep needs to know of the map, but no arrays.
  const TemplateSweep& layout() const { return layout_; }
  const std::vector<std::int8_t>& responses() const { return responses_; }
  double distance_mm() const { return distance_mm_; }
  const Millimetres& source() const { return geometry_.source; }

  TemplatePlacement placement(double turn_rad, double scale) const;
  /// Axes at `point`, of which the third is its ray, and the first is that of a template that is not turned.
  Transform frame_at(const Millimetres& point) const {
    return frame_along(point - source(), geometry_.u, point);
  }
  /// The point at `distance_mm` from the source that falls on a position of the map.
  Millimetres point_at(int position, double distance_mm) const;
  /// Returns the position on which a point falls, or nothing if templates cannot be tried there.
  std::optional<int> position_of(const Millimetres& point) const;

 private:
  ViewGeometry geometry_;
  Extent matrix_;
  Projection projection_;
  double distance_mm_;
  Vec3<double> steps_[2];  ///< from a template's pixel to the next across and down, in the view's pixels
  TemplateSweep layout_{};
  int left_;  ///< is where the view begins in the map
  int top_;
  std::vector<std::int8_t> responses_;
};

}  // namespace tactus::registration
