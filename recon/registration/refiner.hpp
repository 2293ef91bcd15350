#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "recon/registration/levels.hpp"
#include "recon/registration/matcher.hpp"
#include "recon/registration/pose_optimizer.hpp"

namespace tactus::registration {

/// Improves many poses side by side against one set of views, at one level at a time.
class Refiner {
 public:
  /// `after_round` is told the number of DRRs in each round, and may throw. Refiners may take turns with one
  /// matcher, if each begins its turn with `load`.
  Refiner(Matcher& matcher, std::span<const View> views, std::function<void(long)> after_round)
      : matcher_(matcher), views_(views), after_round_(std::move(after_round)) {}

  /// The views as binned for a level.
  const std::vector<View>& views_at(const Level& level);
  void load(const Level& level, Measure measure = Measure::kEdgeCorrelation);

  /// Rates the poses in one round, and returns each pose's mean over the views.
  std::vector<double> rate(std::span<const Transform> poses);
  /// Optimizes the best `count` of the starts that some ray meets. The one that ends highest comes first.
  std::vector<PoseOptimizer> refine(std::span<const Transform> starts, std::span<const double> similarities,
                                    int count, Survey survey, int most_steps);
  std::vector<PoseOptimizer> refine(std::span<const Transform> starts, Survey survey, int most_steps) {
    return refine(starts, rate(starts), std::ssize(starts), survey, most_steps);
  }

  /// How many pixels of the present level a result and a pose look apart.
  double pixels_apart(const PoseOptimizer& first, const Transform& second) const;
  /// Whether no valley lies between a result and a better one, so it is merely on its way there.
  bool leads_to(const PoseOptimizer& lower, const PoseOptimizer& higher);

 private:
  Matcher& matcher_;
  std::span<const View> views_;
  std::function<void(long)> after_round_;
  std::map<int, std::vector<View>> binned_;
  Level level_{};
};

}  // namespace tactus::registration
