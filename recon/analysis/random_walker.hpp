// Grady, "Random walks for image segmentation" (2006): a voxel gets the label whose seeds a walker from it
// most probably reaches first. See docs/segmentation.md. Tested against a direct solve in tools/selftest.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "kernels/math/volume.hpp"
#include "kernels/stream.hpp"

namespace tactus::walker {

/// Up to here, floats tell every whole number from its neighbours.
inline constexpr int kHighestLabel = (1 << 24) - 1;

struct Options {
  /// An edge weighs exp(−beta · step² / the mean of all steps²) + least_weight, over its length squared.
  double beta = 1;
  double least_weight = 1e-5;
  double tolerance = 1e-7;     ///< bounds the residual's norm, over that of the right-hand side
  int most_iterations = 5000;  ///< limits each solve
  bool keeps_probabilities = false;
};

/// An image and its seeds, checked. It refers to both, and they have to outlive it.
class Problem {
 public:
  /// A seed is a whole number above 0, and 0 is none. Throws an Error that names what is wrong.
  Problem(const Volume& image, const Volume& seeds);

  const Volume& image() const { return *image_; }
  const Volume& seeds() const { return *seeds_; }
  /// There are at least two labels, in rising order.
  const std::vector<int>& labels() const { return labels_; }

 private:
  const Volume* image_;
  const Volume* seeds_;
  std::vector<int> labels_;
};

struct Result {
  Volume labels;
  std::vector<std::vector<float>> probabilities = {};  ///< in the order of the problem's labels, if asked for
  int iterations = 0;                                  ///< counts those of all solves together
  double residual = 0;  ///< the largest of the labels', as the iteration tracks it
};

std::size_t device_bytes(const VoxelGrid& grid);

/// Gives way to frames on a background stream. `report` gets a share from 0 to 1. Throws an Error if it does
/// not converge.
Result segment(Stream& stream, const Problem& problem, const Options& options = {},
               const std::function<void(double share)>& report = {});

}  // namespace tactus::walker
