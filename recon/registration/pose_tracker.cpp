#include "recon/registration/pose_tracker.hpp"

#include "kernels/error.hpp"
#include "recon/registration/levels.hpp"
#include "recon/registration/matcher.hpp"
#include "recon/registration/pose_space.hpp"

namespace tactus::registration {

struct PoseTracker::State {
  Stream& stream;
  Problem problem;
  bool has_pose = false;

  Result run(std::span<const View> views, const Options& options, const Progress& progress) {
    problem.views.assign(views.begin(), views.end());
    Result result{.pose = problem.start, .view_similarities = std::vector<double>(views.size())};
    try {
      const std::vector<Level> levels = plan_levels(problem, options);
      const PoseSpace space(problem.ct->finest().grid, problem.start, views, levels.front().binning);
    } catch (const Error& error) {
      result.reason = error.what();
      return result;
    }
    result = register_volume(stream, problem, options, progress);
    if (result.converged) problem.start = result.pose;
    has_pose = has_pose || result.converged;
    return result;
  }
};

PoseTracker::PoseTracker(Stream& stream, std::shared_ptr<const PreparedCt> ct, const Transform& start)
    : state_(new State{stream, {std::move(ct), {}, start}}) {}

PoseTracker::~PoseTracker() = default;

std::size_t PoseTracker::device_bytes(const PreparedCt& ct, int views) {
  return Matcher::device_bytes(ct.finest().grid, {512, 512}, views) + (1 << 20);
}

Result PoseTracker::renew(std::span<const View> views) {
  if (!state_->has_pose) return search(views);
  return state_->run(views, {.search_mm = 5, .search_degrees = 2.5, .candidates = 1, .longest_side = 256},
                     {});
}

Result PoseTracker::search(std::span<const View> views, const Progress& progress) {
  return state_->run(views, {.longest_side = 256}, progress);
}

const Transform& PoseTracker::pose() const { return state_->problem.start; }

void PoseTracker::release() {}

}  // namespace tactus::registration
