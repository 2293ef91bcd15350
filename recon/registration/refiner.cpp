#include "recon/registration/refiner.hpp"

#include <algorithm>
#include <numeric>

namespace tactus::registration {

const std::vector<View>& Refiner::views_at(const Level& level) {
  std::vector<View>& views = binned_[level.binning];
  while (views.size() < views_.size())
    views.push_back(bin(matcher_.stream(), views_[views.size()], level.binning));
  return views;
}

void Refiner::load(const Level& level, Measure measure) {
  level_ = level;
  matcher_.load(*level.volume, views_at(level), measure, level.pixel_mm);
}

std::vector<double> Refiner::rate(std::span<const Transform> poses) {
  std::vector<double> means;
  for (const std::vector<double>& in_views : matcher_.similarities(poses))
    means.push_back(std::accumulate(in_views.begin(), in_views.end(), 0.0) / in_views.size());
  after_round_(std::ssize(poses) * std::ssize(views_));
  return means;
}

std::vector<PoseOptimizer> Refiner::refine(std::span<const Transform> starts,
                                           std::span<const double> similarities, int count, Survey survey,
                                           int most_steps) {
  std::vector<int> order(starts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int index) { return similarities[index]; });
  std::vector<PoseOptimizer> optimizers;
  for (const int index : order) {
    if (std::ssize(optimizers) == count) break;
    if (const auto space = PoseSpace::at(level_.volume->grid, starts[index], views_at(level_)))
      optimizers.emplace_back(*space, level_.pixel_mm, starts[index], similarities[index], survey);
  }

  for (int round = 0; round < 2 * most_steps; ++round) {
    std::vector<Transform> population;
    for (const PoseOptimizer& optimizer : optimizers) {
      const std::vector<Transform> poses = optimizer.next_poses();
      population.insert(population.end(), poses.begin(), poses.end());
    }
    if (population.empty()) break;
    const std::vector<double> rated = rate(population);
    std::span<const double> unread = rated;
    for (PoseOptimizer& optimizer : optimizers) optimizer.learn(unread);
  }
  std::ranges::stable_sort(optimizers, std::greater(), &PoseOptimizer::similarity);
  return optimizers;
}

double Refiner::pixels_apart(const PoseOptimizer& first, const Transform& second) const {
  constexpr double kRadiusInSides = 0.4;
  return distance_in_views_mm(first.pose(), second, first.space().pivot(),
                              kRadiusInSides * level_.side * level_.pixel_mm, views_) /
         level_.pixel_mm;
}

bool Refiner::leads_to(const PoseOptimizer& lower, const PoseOptimizer& higher) {
  const Transform change = compose(higher.pose(), inverse(lower.pose()));
  const double cosine = (change[0][0] + change[1][1] + change[2][2] - 1) / 2;
  if (cosine < 0) return false;
  const Vec3<double> sines{change[2][1] - change[1][2], change[0][2] - change[2][0],
                           change[1][0] - change[0][1]};
  const Vec3<double> turn = length(sines) > 0 ? unit(sines) * std::atan2(length(sines) / 2, cosine) : sines;
  const Millimetres& pivot = lower.space().pivot();
  const Millimetres shift = move_point(change, pivot) - pivot;
  std::vector<Transform> way;
  for (const double share : {0.2, 0.4, 0.6, 0.8})
    way.push_back(compose(rigid_motion(turn * share, shift * share, pivot), lower.pose()));
  return std::ranges::min(rate(way)) >= lower.similarity();
}

}  // namespace tactus::registration
