#include "recon/registration/registration.hpp"

#include <algorithm>
#include <set>

#include "recon/registration/global/global_search.hpp"
#include "recon/registration/pose_optimizer.hpp"
#include "recon/registration/pose_search.hpp"

namespace tactus::registration {

Result register_volume(Stream& stream, const Problem& problem, const Options& options,
                       const Progress& progress) {
  Matcher matcher(stream);
  try {
    Result result = search_pose(matcher, problem, options, Purpose::kPose, progress);
    matcher.release();
    return result;
  } catch (const UnusableViews&) {
    matcher.release();
    throw;
  }
}

std::size_t device_bytes(const Problem& problem, const Options& options) {
  constexpr std::size_t kStreamsOwnBytes = 80 << 10;  // a GPU's keeps counters, and scratch for reductions
  const LevelPlan plan = plan_levels(problem, options);
  std::vector<Level> levels = plan.levels;
  if (options.reach != Reach::kLocal) {
    for (const Search& search : plan.searches) levels.push_back(search.level);
  }
  std::set<const DensityVolume*> volumes;
  for (const Level& level : levels) volumes.insert(level.volume);
  const Level finest = std::ranges::min(levels, {}, &Level::binning);
  std::size_t bytes = kStreamsOwnBytes + Matcher::device_bytes(finest.matrix, problem.views.size());
  for (const DensityVolume* volume : volumes) bytes += RayCaster::device_bytes(volume->grid);
  return bytes + (options.reach == Reach::kLocal ? 0 : kGlobalSearchBytes);
}

double estimate_ray_samples(const Problem& problem, const Options& options) {
  constexpr int kUsualSteps = 3;  // at each level, with the rough ones counted as one
  double samples = 0;
  for (const Level& level : plan_levels(problem, options).levels)
    samples += level.matrix.area() * std::cbrt(level.volume->grid.voxels());
  return samples * options.finalists * kUsualSteps * PoseOptimizer::kSurveyedPoses * problem.views.size();
}

}  // namespace tactus::registration
