#pragma once

#include <algorithm>

#include "tools/selftest/reference.hpp"

namespace tactus::tools {

/// An image in double precision, whose border repeats outwards.
class ExactImage {
 public:
  ExactImage(Extent matrix, const std::vector<float>& pixels)
      : matrix_(matrix), pixels_(pixels.begin(), pixels.end()) {}
  ExactImage(Extent matrix, const std::function<double(int x, int y)>& formula)
      : matrix_(matrix),
        pixels_(tabulate(matrix.area(), [&](int i) { return formula(i % matrix.width, i / matrix.width); })) {
  }

  Extent matrix() const { return matrix_; }
  double operator()(int x, int y) const {
    return pixels_[std::clamp(y, 0, matrix_.height - 1) * matrix_.width +
                   std::clamp(x, 0, matrix_.width - 1)];
  }
  std::vector<float> floats() const { return {pixels_.begin(), pixels_.end()}; }

  double deviation_of(const std::vector<float>& actual) const { return deviation(actual, pixels_); }

  /// Leaves out so many pixels along each border.
  double greatest_error_of(const std::vector<float>& actual, int border) const {
    double error = 0;
    for (int y = border; y < matrix_.height - border; ++y) {
      for (int x = border; x < matrix_.width - border; ++x)
        error = worse(error, std::abs(actual.at(y * matrix_.width + x) - (*this)(x, y)));
    }
    return error;
  }

 private:
  Extent matrix_;
  std::vector<double> pixels_;
};

}  // namespace tactus::tools
