// The little linear algebra that a rigid body's six degrees of freedom need.
#pragma once

#include <array>
#include <cmath>
#include <numeric>
#include <optional>

namespace tactus::registration {

inline constexpr int kFreedoms = 6;
using Vector6 = std::array<double, kFreedoms>;
using Matrix6 = std::array<Vector6, kFreedoms>;

inline double dot_of(const Vector6& a, const Vector6& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

inline double norm(const Vector6& vector) { return std::sqrt(dot_of(vector, vector)); }

/// L with L · Lᵀ = A.
class Cholesky {
 public:
  /// Factors A = `symmetric` + `shift` · I. Returns nothing unless that is positive definite.
  static std::optional<Cholesky> of(const Matrix6& symmetric, double shift = 0) {
    Cholesky result;
    Matrix6& lower = result.lower_;
    for (int i = 0; i < kFreedoms; ++i) {
      for (int j = 0; j <= i; ++j) {
        double rest = symmetric[i][j] + (i == j ? shift : 0);
        for (int k = 0; k < j; ++k) rest -= lower[i][k] * lower[j][k];
        if (i == j && !(rest > 0)) return std::nullopt;
        lower[i][j] = i == j ? std::sqrt(rest) : rest / lower[j][j];
      }
    }
    return result;
  }

  /// x = L⁻ᵀ · b, for which xᵀ · A · x = |b|².
  Vector6 unwhiten(Vector6 b) const {
    for (int i = kFreedoms - 1; i >= 0; --i) {
      for (int k = i + 1; k < kFreedoms; ++k) b[i] -= lower_[k][i] * b[k];
      b[i] /= lower_[i][i];
    }
    return b;
  }

  /// A⁻¹ · b
  Vector6 solve(Vector6 b) const {
    for (int i = 0; i < kFreedoms; ++i) {
      for (int k = 0; k < i; ++k) b[i] -= lower_[i][k] * b[k];
      b[i] /= lower_[i][i];
    }
    return unwhiten(b);
  }

 private:
  Matrix6 lower_{};
};

}  // namespace tactus::registration
