// The circle or helix that a scan's views follow most closely.
#pragma once

#include <optional>
#include <vector>

#include "recon/tomo/row_views.hpp"

namespace tactus::tomo {

class Orbit {
 public:
  struct Stop {
    int view;
    double angle_rad;  ///< anticlockwise about the axis, from the beginning of the arc
    double share_rad;  ///< is the part of the arc that the view stands for
  };

  /// Returns nothing unless the detector turns.
  static std::optional<Orbit> fit(const RowViews& views);

  /// Returns a point's offset from the place on the axis that is level with it.
  Millimetres off_axis(const Millimetres& point) const { return (point - centre) - axis * height_mm(point); }
  double height_mm(const Millimetres& point) const { return dot(point - centre, axis); }
  /// Takes a direction to x sideways, y towards the axis and z along it.
  Transform frame_of(const ViewGeometry& view) const;
  /// Returns where the ray through a pixel passes the axis most closely.
  Millimetres nearest_on_ray(const ViewGeometry& view, const Millimetres& pixel) const;
  /// Returns the angle of the ray through a pixel, anticlockwise from the ray that meets the axis.
  double fan_rad(const ViewGeometry& view, const Millimetres& pixel) const;
  /// Returns where the first view sees the axis, level with its middle row.
  double column_of_axis(const RowViews& views) const;
  bool is_helical() const { return pitch_mm != 0; }
  /// Returns the height of the middle of a helix's view.
  double height_mm(const Stop& stop) const;
  /// The widest gap between views, if it stands out of the others enough to cause streaks.
  std::optional<double> hole_rad() const;
  /// Takes the arc as a whole turn, in which the views beside the gap stand in for it.
  void close();
  /// Takes the arc as a longer one, in which the views at its ends stand in for the rest.
  void extend_to(double longer_rad);

  Millimetres axis{};       ///< a unit vector
  Millimetres centre{};     ///< a point of the axis
  std::vector<Stop> stops;  ///< are sorted by their angles
  double arc_rad = 0;
  bool is_closed = false;
  double pitch_mm = 0;  ///< is the climb in each turn; 0 for a circle
  double first_height_mm = 0;
  double unevenness_mm = 0;     ///< how far a helix's views stray from its pitch
  double ignored_climb_mm = 0;  ///< is the climb of a helix that is too short to be taken as one

 private:
  bool fit_helix(const RowViews& views, const std::vector<double>& angles_rad);
  void fit_circle(const std::vector<double>& angles_rad);
  void share_out_arc();
};

}  // namespace tactus::tomo
