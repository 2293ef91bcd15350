#pragma once

#include <optional>
#include <span>
#include <vector>

#include "recon/registration/six_dimensions.hpp"
#include "recon/registration/views.hpp"

namespace tactus::registration {

/// Coordinates for small motions, in which a step of 1 in any direction moves the visible part of the volume
/// by 1 mm across the rays, as a root mean square. So one step length suits turns and shifts alike, and also
/// the depth of a single view, which takes a long way to show.
class PoseSpace {
 public:
  /// Returns nothing if no ray of the views meets the volume at `start`.
  static std::optional<PoseSpace> at(const VoxelGrid& grid, const Transform& start,
                                     std::span<const View> views);

  Transform moved(const Transform& pose, const Vector6& step, double unit_mm) const;
  /// The start, then poses that fill the given ranges about each axis evenly.
  std::vector<Transform> scatter(int count, double range_mm, double range_rad) const;

  /// The middle of the visible part, in the room.
  const Millimetres& pivot() const { return pivot_; }
  /// The mean square of the visible part's motion, along the rays too, as a quadratic form of a step.
  Matrix6 whole_motion() const;

 private:
  Transform start_{};
  Millimetres pivot_{};
  Cholesky metric_;
  Matrix6 motion_{};  ///< of turn and shift
};

/// How far apart two poses look: the root mean square motion across the rays, in the view that shows most of
/// it, of points that lie `radius_mm` around `centre` in the first pose.
double distance_in_views_mm(const Transform& first, const Transform& second, const Millimetres& centre,
                            double radius_mm, std::span<const View> views);

}  // namespace tactus::registration
