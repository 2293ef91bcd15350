#include "recon/mri/image_grid.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "kernels/error.hpp"
#include "kernels/mri/tuned_sizes.hpp"

namespace tactus::mri {
namespace {

bool has_small_factors(int number) {
  for (const int factor : {2, 3, 5}) {
    while (number % factor == 0) number /= factor;
  }
  return number == 1;
}

int fast_size(int least) {
  if (const int tuned = TunedSizes::at_least(least); tuned != 0) return tuned;
  int size = least + least % 2;
  while (!has_small_factors(size)) size += 2;
  return size;
}

}  // namespace

ImageGrid ImageGrid::around(Extent matrix, float scale_x, float scale_y) {
  const Extent support{static_cast<int>(std::lround(matrix.width * scale_x)),
                       static_cast<int>(std::lround(matrix.height * scale_y))};
  const int side = std::max(support.width, support.height);
  if (side > kLargestSize) {
    throw Error("the reconstruction would need " + std::to_string(side) +
                " pixels a side, and the limit is " + std::to_string(kLargestSize) +
                "; lower the setting matrix or solver_fov");
  }
  return {matrix, support, fast_size(side)};
}

}  // namespace tactus::mri
