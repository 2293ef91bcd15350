// The checks of an image and its seeds.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "kernels/error.hpp"
#include "recon/analysis/multigrid.hpp"
#include "recon/analysis/random_walker.hpp"

namespace tactus::walker {
namespace {

std::string place_of(const VoxelGrid& grid, std::size_t voxel) {
  const std::size_t row = voxel / grid.size[0];
  return fmt::format("({}, {}, {})", voxel % grid.size[0], row % grid.size[1], row / grid.size[1]);
}

std::string size_of(const VoxelGrid& grid) {
  return fmt::format("{} x {} x {}", grid.size[0], grid.size[1], grid.size[2]);
}

void check_grids(const Volume& image, const Volume& seeds) {
  constexpr double kMostElongation = 1000;  // beyond it, the edges along the long side are lost in rounding
  const VoxelGrid& grid = image.grid;
  if (seeds.grid.size != grid.size) {
    throw Error(fmt::format("the seeds are {}, but the image is {}; draw the seeds on that image",
                            size_of(seeds.grid), size_of(grid)));
  }
  if (image.values.size() != grid.voxels() || seeds.values.size() != grid.voxels())
    throw Error(fmt::format("the image and its seeds do not fill {} voxels", size_of(grid)));
  const std::array<double, 3> sides = relative_sides(grid);
  for (int axis = 0; axis < 3; ++axis) {
    if (grid.size[axis] == 1 || sides[axis] <= kMostElongation) continue;
    throw Error(fmt::format(
        "the image's voxels are {:.3g} times as long as wide, and the limit is {}; correct its spacing",
        sides[axis], kMostElongation));
  }
}

void check_values(const Volume& image) {
  const auto is_flawed = [](float value) { return !std::isfinite(value); };
  const auto flawed = std::ranges::count_if(image.values, is_flawed);
  if (flawed == 0) return;
  throw Error(fmt::format(
      "the image is NaN or infinite in {} of its voxels, first at {}; give them values", flawed,
      place_of(image.grid, std::ranges::find_if(image.values, is_flawed) - image.values.begin())));
}

std::vector<int> list_labels(const Volume& seeds) {
  std::set<int> labels;
  float last = 0;
  for (const float& seed : seeds.values) {
    if (seed == 0 || seed == last) continue;
    if (!(seed > 0 && seed <= kHighestLabel && seed == std::floor(seed))) {
      throw Error(
          fmt::format("the seed at {} is {}; a label is a whole number from 1 to {}, and 0 is no seed",
                      place_of(seeds.grid, &seed - seeds.values.data()), seed, kHighestLabel));
    }
    labels.insert(static_cast<int>(last = seed));
  }
  if (labels.empty()) throw Error("there are no seeds: all are 0; mark each region with a number of its own");
  if (labels.size() == 1) {
    throw Error(fmt::format("all seeds have the one label {}; mark what lies around it with another number",
                            *labels.begin()));
  }
  return {labels.begin(), labels.end()};
}

}  // namespace

Problem::Problem(const Volume& image, const Volume& seeds) : image_(&image), seeds_(&seeds) {
  check_grids(image, seeds);
  check_values(image);
  labels_ = list_labels(seeds);
}

}  // namespace tactus::walker
