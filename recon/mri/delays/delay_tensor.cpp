#include "recon/mri/delays/delay_tensor.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tactus::mri {
namespace {

// Standard deviations before any estimate, in samples.
constexpr double kCommonDelay = 3;
constexpr double kOwnDelay = 0.5;
constexpr double kCoupling = 0.2;
/// It keeps the filter's divisions finite.
constexpr double kLeastError = 1e-5;

template <class Vector>
double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

DelayTensor::DelayTensor() {
  for (int row = 0; row < 3; ++row) {
    std::fill_n(covariance_[row].begin(), 3, kCommonDelay * kCommonDelay);
    covariance_[row][row] += kOwnDelay * kOwnDelay;
    covariance_[3 + row][3 + row] = kCoupling * kCoupling;
  }
}

DelayTensor::Vector DelayTensor::factors(const std::array<float, 3>& a, const std::array<float, 3>& b) {
  const double scale = 1 / std::sqrt(dot(a, a) * dot(b, b));
  const auto term = [&](int i, int j) { return scale * a[i] * b[j]; };
  return {term(0, 0),
          term(1, 1),
          term(2, 2),
          term(0, 1) + term(1, 0),
          term(0, 2) + term(2, 0),
          term(1, 2) + term(2, 1)};
}

std::array<DelayTensor::Vector, 3> DelayTensor::factors(const PlaneAxes& axes) {
  const std::array result{factors(axes.read, axes.read), factors(axes.phase, axes.phase),
                          factors(axes.read, axes.phase)};
  // Axes that span no plane are taken for a transverse one.
  constexpr double kMostCosine = 0.5;
  const bool spans_plane = std::abs(result[2][0] + result[2][1] + result[2][2]) < kMostCosine;
  return spans_plane ? result : std::array<Vector, 3>{{{1}, {0, 1}, {0, 0, 0, 1}}};
}

DelayTensor::Vector DelayTensor::covariance_times(const Vector& vector) const {
  Vector product{};
  std::ranges::transform(covariance_, product.begin(), [&](const Vector& row) { return dot(row, vector); });
  return product;
}

void DelayTensor::add(const PlaneAxes& axes, const DelayEstimate& estimate) {
  const std::array measured{estimate.delay.x, estimate.delay.y, estimate.delay.xy};
  const double variance = std::pow(std::max<double>(estimate.error, kLeastError), 2);
  for (int part = 0; const Vector& row : factors(axes)) {
    const Vector spread = covariance_times(row);
    const double total_variance = dot(row, spread) + variance;
    const double surprise = measured[part++] - dot(row, entries_);
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      entries_[i] += spread[i] * surprise / total_variance;
      for (std::size_t j = 0; j < entries_.size(); ++j)
        covariance_[i][j] -= spread[i] * spread[j] / total_variance;
    }
  }
}

DelayEstimate DelayTensor::in_plane(const PlaneAxes& axes) const {
  const std::array<Vector, 3> rows = factors(axes);
  double variance = 0;
  for (const Vector& row : rows) variance = std::max(variance, dot(row, covariance_times(row)));
  const auto delay = [&](int part) { return static_cast<float>(dot(rows[part], entries_)); };
  return {{delay(0), delay(1), delay(2)}, static_cast<float>(std::sqrt(variance))};
}

}  // namespace tactus::mri
