// Weights that make the data term of nonlinear inversion nearly a projection.
//
// Radial and spiral scans measure the centre of k-space many times over. Left as they are, those few
// frequencies dominate the Hessian and conjugate gradients spend their iterations on them. Dividing by the
// density where it exceeds that of a lone readout puts all measured frequencies near the eigenvalue 1, and
// four iterations suffice. Any positive weights give a consistent estimate, so a profile by radius does for
// every trajectory.
#pragma once

#include <vector>

#include "kernels/extent.hpp"
#include "kernels/mri/kspace.hpp"

namespace tactus::mri {

/// The area of k-space that a sample stands for, at whole radii out to beyond the corners of `matrix`.
std::vector<float> ring_weights(const Kspace& frame, Extent matrix);

/// Tapers the weights by half a cosine that ends just beyond the reference's lines, to avoid ringing.
std::vector<float> reference_ring_weights(const Kspace& reference, Extent matrix);

}  // namespace tactus::mri
