#include "recon/registration/levels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/error.hpp"
#include "kernels/math/transform.hpp"
#include "recon/registration/pose_optimizer.hpp"

namespace tactus::registration {
namespace {

constexpr int kShortestSide = 8;

void check_view(const View& view, int number, Extent matrix) {
  if (view.matrix != matrix) {
    throw Error(fmt::format("view {} has {} x {} pixels, but the first has {} x {}", number,
                            view.matrix.width, view.matrix.height, matrix.width, matrix.height));
  }
  if (std::ssize(view.line_integrals) != matrix.area() ||
      (!view.mask.empty() && std::ssize(view.mask) != matrix.area())) {
    throw Error(fmt::format("view {} of {} x {} pixels has {} values, and {} in its mask", number,
                            matrix.width, matrix.height, view.line_integrals.size(), view.mask.size()));
  }
  if (std::count(view.mask.begin(), view.mask.end(), 0) == matrix.area())
    throw Error(fmt::format("view {} is blank, or masked all over; leave it out", number));
  const ViewGeometry& geometry = view.geometry;
  if (!std::isnormal(dot(geometry.detector - geometry.source, cross(geometry.u, geometry.v))))
    throw Error(
        fmt::format("view {} has no cone of rays: u, v and the way to the source lie in one plane", number));
}

void check(const Problem& problem, const Options& options) {
  if (!problem.ct || problem.views.empty())
    throw Error("a registration needs a volume and at least one view");
  const Extent matrix = problem.views.front().matrix;
  if (std::min(matrix.width, matrix.height) < kShortestSide) {
    throw Error(fmt::format("views of {} x {} pixels are too small; they need {} a side", matrix.width,
                            matrix.height, kShortestSide));
  }
  for (int index = 0; index < std::ssize(problem.views); ++index)
    check_view(problem.views[index], problem.views[index].number.value_or(index), matrix);
  if (!(std::abs(determinant(problem.start) - 1) < 0.01)) throw Error("the start pose is not a rigid motion");
  if (std::min({options.candidates, options.finalists, options.most_steps, options.longest_side}) < 1)
    throw UsageError("a registration needs at least one candidate, finalist, step and pixel");
}

/// The mean over the views.
double pixel_at_volume_mm(const Problem& problem) {
  const Millimetres centre = move_point(problem.start, centre_of(problem.ct->finest().grid));
  double sum_mm = 0;
  for (const View& view : problem.views) {
    const ViewGeometry& geometry = view.geometry;
    sum_mm += std::sqrt(length(cross(geometry.u, geometry.v))) * length(centre - geometry.source) /
              length(geometry.detector - geometry.source);
  }
  return sum_mm / problem.views.size();
}

/// Returns the pixels across the smallest unmasked field or across the volume, whichever is less.
double useful_side(const Problem& problem, double pixel_mm) {
  const VoxelGrid& grid = problem.ct->finest().grid;
  double side = std::cbrt(std::abs(determinant(placement(grid))) * grid.voxels()) / pixel_mm;
  for (const View& view : problem.views)
    side = std::min(side, std::sqrt(view.matrix.area() - std::count(view.mask.begin(), view.mask.end(), 0)));
  return side;
}

/// Powers of two, from coarse to fine.
std::vector<int> choose_binnings(const Problem& problem, const Options& options, double pixel_mm) {
  constexpr double kLeastPixelInVoxels = 0.5;  // finer ones show nothing that the CT has
  constexpr double kLeastUsefulSide = 20;
  const Extent matrix = problem.views.front().matrix;
  const double most_binning = std::min(1.0 * std::min(matrix.width, matrix.height) / kShortestSide,
                                       useful_side(problem, pixel_mm) / kLeastUsefulSide);
  const double least_binning =
      std::max(1.0 * std::max(matrix.width, matrix.height) / options.longest_side,
               kLeastPixelInVoxels * shortest_edge_mm(problem.ct->finest().grid) / pixel_mm);
  int coarsest = 1;
  while (2 * coarsest <= most_binning) coarsest *= 2;
  std::vector<int> binnings{coarsest};
  while (binnings.back() > 1 && binnings.back() >= 2 * least_binning) binnings.push_back(binnings.back() / 2);
  return binnings;
}

}  // namespace

std::vector<Level> plan_levels(const Problem& problem, const Options& options) {
  constexpr double kLargestVoxelInPixels = 1.5;
  constexpr int kUsualFirstSteps = 6;
  constexpr int kUsualLaterSteps = 2;
  check(problem, options);
  const double pixel_mm = pixel_at_volume_mm(problem);
  std::vector<Level> levels;
  for (const int binning : choose_binnings(problem, options, pixel_mm)) {
    const Extent matrix = binned(problem.views.front().matrix, binning);
    const DensityVolume& volume = problem.ct->at_scale(kLargestVoxelInPixels * binning * pixel_mm);
    const int optimizers =
        std::max(options.finalists, levels.empty() ? options.candidates : levels.back().optimizers / 4);
    const int poses_each =
        levels.empty() ? kScatteredPosesPerCandidate + kUsualFirstSteps * PoseOptimizer::kSurveyedPoses
                       : kUsualLaterSteps * PoseOptimizer::kSurveyedPoses;
    const double rays = 1.0 * optimizers * poses_each * problem.views.size() * matrix.area();
    levels.push_back(
        {binning, matrix, binning * pixel_mm, &volume, optimizers, rays * std::cbrt(volume.grid.voxels())});
  }
  return levels;
}

}  // namespace tactus::registration
