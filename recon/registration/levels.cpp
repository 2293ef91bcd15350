#include "recon/registration/levels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/error.hpp"
#include "kernels/math/transform.hpp"
#include "recon/registration/projection.hpp"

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
    throw UnusableViews(fmt::format("view {} is blank, or masked all over; leave it out", number));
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

/// Returns the point nearest to all central rays, unless those are nearly parallel.
std::optional<Millimetres> crossing_of(std::span<const View> views) {
  constexpr double kLeastSpread = 0.015;  // two rays have it at 14°
  Transform across{};  // the mean of the projections across the rays, applied to x − source
  for (const View& view : views) {
    const Vec3<double> ray = unit(view.geometry.detector - view.geometry.source);
    const auto part = [&](const Vec3<double>& vector) {
      return (vector - ray * dot(ray, vector)) * (1.0 / views.size());
    };
    across =
        from_columns(column(across, 0) + part({1, 0, 0}), column(across, 1) + part({0, 1, 0}),
                     column(across, 2) + part({0, 0, 1}), column(across, 3) - part(view.geometry.source));
  }
  if (determinant(across) < kLeastSpread) return std::nullopt;
  const Millimetres crossing = column(inverse(across), 3);
  const auto is_ahead = [&](const View& view) {
    return Projection(view.geometry, view.matrix).pixel_of(crossing).z > 0.05;
  };
  return std::ranges::all_of(views, is_ahead) ? std::optional(crossing) : std::nullopt;
}

/// A point on the first view's central ray: as deep as the start if that is near the beam, or else as the
/// origin, which is usually the isocentre, or else where a patient usually lies.
Millimetres likely_place(const Problem& problem) {
  constexpr double kLeastCosine = 0.9;
  constexpr double kUsualShareOfWay = 0.65;
  const ViewGeometry& view = problem.views.front().geometry;
  const Millimetres way = view.detector - view.source;
  for (const Millimetres& point :
       {move_point(problem.start, centre_of(problem.ct->finest().grid)), Millimetres{}}) {
    const double depth_mm = dot(point - view.source, unit(way));
    if (depth_mm > kLeastCosine * length(point - view.source)) return view.source + unit(way) * depth_mm;
  }
  return view.source + way * kUsualShareOfWay;
}

/// Powers of two, from coarse to fine.
std::vector<int> choose_binnings(const Problem& problem, const Options& options, double pixel_mm,
                                 double useful_side) {
  constexpr double kLeastPixelInVoxels = 0.5;  // finer ones show nothing that the CT has
  constexpr double kLeastUsefulSide = 20;
  const Extent matrix = problem.views.front().matrix;
  const double most_binning =
      std::min(1.0 * std::min(matrix.width, matrix.height) / kShortestSide, useful_side / kLeastUsefulSide);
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

LevelPlan plan_levels(const Problem& problem, const Options& options) {
  constexpr double kLargestVoxelInPixels = 1.5;
  constexpr int kMostCandidates = 16;  // proposals are compared in pairs
  constexpr int kLongestSearchSide = 128;
  constexpr double kLongestJudgedSide = 130;
  check(problem, options);
  const std::optional<Millimetres> crossing = crossing_of(problem.views);
  const Millimetres middle = crossing ? *crossing : likely_place(problem);
  const Extent matrix = problem.views.front().matrix;
  double pixel_mm = 0;
  double field = INFINITY;
  for (const View& view : problem.views) {
    pixel_mm += pixel_mm_at(view.geometry, middle) / problem.views.size();
    field = std::min(field, std::sqrt(matrix.area() - std::count(view.mask.begin(), view.mask.end(), 0)));
  }
  const VoxelGrid& grid = problem.ct->finest().grid;
  const double side =
      std::min(field, std::cbrt(std::abs(determinant(placement(grid))) * grid.voxels()) / pixel_mm);
  const auto level_at = [&](int binning) {
    return Level{binning, binned(matrix, binning), binning * pixel_mm,
                 &problem.ct->at_scale(kLargestVoxelInPixels * binning * pixel_mm), side / binning};
  };

  double longest_mm = 0;
  for (int axis = 0; axis < 3; ++axis)
    longest_mm = std::max(longest_mm, length(grid.steps[axis]) * grid.size[axis]);
  const auto search_at = [&](double search_side, bool uses_details, int most_anchors,
                             int proposals_per_candidate) {
    const int fitting = std::lround(std::min(field, longest_mm / pixel_mm) / search_side);
    Level level = level_at(
        std::min(std::max(fitting, divide_up(std::max(matrix.width, matrix.height), kLongestSearchSide)),
                 std::min(matrix.width, matrix.height) / kShortestSide));
    if (uses_details) level.volume = &problem.ct->contrast_at_scale(level.pixel_mm);
    const int proposals = proposals_per_candidate * std::min(options.candidates, kMostCandidates);
    return Search{level, uses_details, most_anchors, proposals, proposals / (uses_details ? 4 : 8)};
  };
  // A whole body shows best by its shading, and a bone among others by its details. Across 28 pixels, a turn
  // by one step of the search moves no edge far.
  LevelPlan plan{middle,
                 crossing.has_value(),
                 field * pixel_mm,
                 {search_at(28, problem.ct->is_cut_out(), 8, 32), search_at(38, true, 3, 64)},
                 {},
                 0};
  for (const int binning : choose_binnings(problem, options, pixel_mm, side)) {
    if (side / binning <= kLongestJudgedSide) plan.judged = std::ssize(plan.levels);
    plan.levels.push_back(level_at(binning));
  }
  return plan;
}

}  // namespace tactus::registration
