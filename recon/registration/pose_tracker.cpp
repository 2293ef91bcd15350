#include "recon/registration/pose_tracker.hpp"

#include <fmt/core.h>

#include "recon/registration/global/global_search.hpp"
#include "recon/registration/pose_search.hpp"

namespace tactus::registration {

struct PoseTracker::State {
  Matcher matcher;
  Problem problem;
  std::optional<double> trusted_alignment = {};

  Result run(std::span<const View> views, const Options& options, const Progress& progress) {
    problem.views.assign(views.begin(), views.end());
    try {
      return search_pose(matcher, problem, options, Purpose::kOverlay, progress);
    } catch (const UnusableViews& error) {
      Result result;
      result.pose = problem.start;
      result.view_similarities.resize(views.size());
      result.reason = error.what();
      return result;
    }
  }

  void keep_if_trusted(const Result& result) {
    if (!result.converged) return;
    problem.start = result.pose;
    trusted_alignment = result.alignment;
  }
};

PoseTracker::PoseTracker(Stream& stream, std::shared_ptr<const PreparedCt> ct, const Transform& start)
    : state_(std::make_unique<State>(State{Matcher(stream), {std::move(ct), {}, start}})) {}

PoseTracker::~PoseTracker() = default;

std::size_t PoseTracker::device_bytes(const PreparedCt& ct, int views) {
  constexpr Extent kLargestLevel{1024, 1024};
  std::size_t bytes = Matcher::device_bytes(kLargestLevel, views) + kGlobalSearchBytes;
  for (const VoxelGrid& grid : ct.grids()) bytes += RayCaster::device_bytes(grid);
  return bytes;
}

Result PoseTracker::renew(std::span<const View> views) {
  // No rival is sought here, so a match that is suddenly worse has to pass a global search.
  constexpr double kMostFall = 0.15;
  if (!state_->trusted_alignment) return search(views);
  Result result = state_->run(
      views, {.search_mm = 5, .search_degrees = 2.5, .candidates = 1, .reach = Reach::kLocal}, {});
  if (result.converged && result.alignment < *state_->trusted_alignment - kMostFall) {
    result.converged = false;
    result.reason = fmt::format("the edges' alignment fell from {:.2f} to {:.2f}", *state_->trusted_alignment,
                                result.alignment);
  }
  state_->keep_if_trusted(result);
  return result;
}

Result PoseTracker::search(std::span<const View> views, const Progress& progress) {
  Result result = state_->run(views, {}, progress);
  state_->keep_if_trusted(result);
  return result;
}

const Transform& PoseTracker::pose() const { return state_->problem.start; }

void PoseTracker::release() { state_->matcher.release(); }

}  // namespace tactus::registration
