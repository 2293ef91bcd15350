#pragma once

#include <cstddef>
#include <memory>

#include "kernels/mri/coil_model.hpp"
#include "kernels/mri/tuned_sizes.hpp"
#include "kernels/stream.hpp"

namespace tactus {

/// The heavy part of nonlinear inversion: the derivative of (ρ, c) ↦ ρ·c, the sampling as a convolution T
/// with its point spread function, and the derivative's adjoint.
class CoilOperator {
 public:
  static std::unique_ptr<CoilOperator> create(Stream& stream, const CoilModel& model,
                                              Tuning tuning = Tuning::kBest);
  virtual ~CoilOperator() = default;

  /// sensitivities[slice][coil] = basis_yᵀ · modes[coil][slice] · basis_x.
  virtual void expand(const Complex* modes, Complex* sensitivities) = 0;

  /// Sets each frame's T from the half of its Hermitian point spread function with dy ≥ 0, as two images of
  /// size²: first dx from −size to −1, then dx from 0 to size − 1.
  virtual void set_point_spread(const Complex* quadrants) = 0;

  /// With t = T(c·δρ + ρ·δc) − data: Σ conj(c)·t for the image, and conj(ρ)·t projected onto the modes.
  /// The modes are summed over a slice's frames, and undefined without ρ. For simultaneous slices, T takes
  /// them to their partitions, convolves those, and takes them back. The result is valid until the next
  /// call of this or of `set_point_spread`.
  virtual PartialSums apply(const OperatorInput& input) = 0;
};

}  // namespace tactus
