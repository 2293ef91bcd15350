#pragma once

#include <span>
#include <vector>

#include "recon/registration/pose_space.hpp"

namespace tactus::registration {

enum class Survey {
  kAxes,  ///< 12 poses; how the axes are coupled is learned from the steps
  kFull,  ///< 42 poses, which give the whole curvature
};

/// Climbs to the nearest peak of the similarity by Newton's method, in few and wide rounds. One round surveys
/// the poses around the present one, which give slope and curvature. The next tries the best steps of this
/// quadratic model for a ladder of lengths. It never descends, and the caller rates the poses, so many
/// optimizers can share a launch.
class PoseOptimizer {
 public:
  static constexpr int kSurveyedPoses = kFreedoms * (kFreedoms + 1);

  /// `pixel_mm`, a pixel's size at the volume, sets the lengths of all steps.
  PoseOptimizer(const PoseSpace& space, double pixel_mm, const Transform& pose, double similarity,
                Survey survey);

  /// Returns no poses once the search has settled.
  std::vector<Transform> next_poses() const;
  /// Takes the similarities of next_poses() off the front of `similarities`.
  void learn(std::span<const double>& similarities);

  const Transform& pose() const { return pose_; }
  double similarity() const { return similarity_; }
  bool has_settled() const { return steps_.empty(); }
  const PoseSpace& space() const { return space_; }
  /// Whether the last full survey found that the similarity falls in every direction, and by at least `loss`
  /// where the visible part has moved by `distance_mm`.
  bool is_on_peak(double loss = 0, double distance_mm = 1) const;

 private:
  void fit_model(std::span<const double> survey);
  void learn_coupling(const Vector6& last_slope, const Matrix6& last_curvature);
  std::vector<Vector6> model_steps() const;
  void take_best_step();

  PoseSpace space_;
  Survey survey_;
  double pixel_mm_;
  Transform pose_;
  double similarity_;

  bool surveys_ = true;
  std::vector<Vector6> steps_;  ///< are rated next, and are in pixels
  Vector6 slope_{};
  Matrix6 curvature_{};  ///< positive on a peak
  Vector6 last_step_{};
  Vector6 best_step_{};
  double best_similarity_;
};

}  // namespace tactus::registration
