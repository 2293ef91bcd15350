// What is known of the delays of the scanner's three gradients. They form a symmetric tensor D in the
// patient's coordinates, and a plane with the axes a and b has the delays x = aᵀDa, y = bᵀDb and xy = aᵀDb
// (Peters et al., MRM 50:1, 2003). Estimates from any planes are combined by a Kalman filter. Tested by
// tests/recon/gradient_delay_test.cpp.
#pragma once

#include <array>

#include "recon/mri/delays/gradient_delay.hpp"

namespace tactus::mri {

/// The unit vectors along an image's rows and columns.
struct PlaneAxes {
  std::array<float, 3> read;
  std::array<float, 3> phase;
};

class DelayTensor {
 public:
  /// Knows nothing, except that the three gradients are alike and hardly coupled.
  DelayTensor();

  void add(const PlaneAxes& axes, const DelayEstimate& estimate);
  /// Returns the delays in a plane, with the largest error of the three.
  DelayEstimate in_plane(const PlaneAxes& axes) const;

 private:
  using Vector = std::array<double, 6>;  ///< over xx, yy, zz, xy, xz and yz

  /// The factors of the entries in aᵀDb.
  static Vector factors(const std::array<float, 3>& a, const std::array<float, 3>& b);
  static std::array<Vector, 3> factors(const PlaneAxes& axes);
  Vector covariance_times(const Vector& vector) const;

  Vector entries_{};
  std::array<Vector, 6> covariance_{};
};

}  // namespace tactus::mri
