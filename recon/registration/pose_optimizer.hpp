#pragma once

#include <span>
#include <vector>

#include "recon/registration/pose_space.hpp"

namespace tactus::registration {

/// Climbs to the nearest peak of the similarity by Newton's method, in few and wide rounds. One round surveys
/// 42 poses around the present one, which give slope and curvature. The next tries the best steps of this
/// quadratic model for a ladder of lengths. It never descends, and the caller rates the poses, so many
/// optimizers can share a launch.
class PoseOptimizer {
 public:
  static constexpr int kSurveyedPoses = kFreedoms * (kFreedoms + 1);

  /// `pixel_mm`, a pixel's size at the volume, sets the lengths of all steps.
  PoseOptimizer(const PoseSpace& space, double pixel_mm, const Transform& pose, double similarity);

  /// Returns no poses once the search has settled.
  std::vector<Transform> next_poses() const;
  /// Takes the similarities of next_poses() off the front of `similarities`.
  void learn(std::span<const double>& similarities);

  const Transform& pose() const { return pose_; }
  double similarity() const { return similarity_; }
  bool has_settled() const { return steps_.empty(); }
  /// Whether the last survey found that the similarity falls in every direction.
  bool is_on_peak() const;

 private:
  void fit_model(std::span<const double> survey);
  std::vector<Vector6> model_steps() const;
  void take_best_step();

  const PoseSpace* space_;
  double pixel_mm_;
  Transform pose_;
  double similarity_;

  bool surveys_ = true;
  std::vector<Vector6> steps_;  ///< are rated next, and are in pixels
  Vector6 slope_{};
  Matrix6 curvature_{};  ///< positive on a peak
  Vector6 best_step_{};
  double best_similarity_;
};

}  // namespace tactus::registration
