#include "recon/analysis/seeded_phantom.hpp"

#include <cmath>
#include <functional>
#include <numeric>
#include <random>

namespace tactus::walker {

SeededPhantom::SeededPhantom(std::array<int, 3> size, double noise)
    : image{{size, {}, {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}}, {}}, seeds(image) {
  std::mt19937 random(1);
  std::normal_distribution<double> gaussian;
  const auto centred = [&](int index, int axis) { return (2.0 * index + 1) / size[axis] - 1; };
  for (int k = 0; k < size[2]; ++k) {
    for (int j = 0; j < size[1]; ++j) {
      for (int i = 0; i < size[0]; ++i) {
        const Millimetres at{centred(i, 0), centred(j, 1), centred(k, 2)};
        const bool is_inside =
            length(at) < 0.55 + 0.15 * std::sin(6 * at.x + 1) * std::cos(5 * at.y + 3 * at.z);
        truth.push_back(is_inside ? 2 : 1);
        image.values.push_back((is_inside ? 1 : 0.2 * at.x) + noise * gaussian(random));
        const bool is_body_stroke = j == size[1] / 2 && std::abs(at.x) < 0.35;
        const bool is_outer_stroke = j == size[1] / 16 && std::abs(at.x) < 0.8;
        seeds.values.push_back(k == size[2] / 2 && (is_body_stroke || is_outer_stroke) ? truth.back() : 0);
      }
    }
  }
}

double SeededPhantom::wrong_share(const std::vector<float>& labels) const {
  return std::transform_reduce(truth.begin(), truth.end(), labels.begin(), 0.0, std::plus(),
                               std::not_equal_to()) /
         truth.size();
}

}  // namespace tactus::walker
