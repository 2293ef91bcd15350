// Noise prewhitening and coil compression as one matrix: the channels are decorrelated and brought to equal
// noise (Pruessmann et al., MRM 46:638, 2001), then rotated onto the principal components of one frame
// (Huang et al., MRI 26:133, 2008). Tested by tests/recon/coil_compression_test.cpp.
#pragma once

#include <span>
#include <vector>

#include "kernels/array_view.hpp"
#include "kernels/complex.hpp"
#include "kernels/mri/kspace.hpp"

namespace tactus::mri {

/// virtual[v] = Σ matrix[v][p] · physical[p], without conjugation.
///
/// Rows are sorted by falling energy, and the largest entry of each is real and positive. They are
/// orthonormal without whitening; whitening keeps the data near their scale, since it only equalizes the
/// noise.
struct CoilMixing {
  int virtual_coils = 0;
  std::vector<Complex> matrix;     ///< [virtual][physical]
  std::vector<Complex> discarded;  ///< The rows of the other components.
  double kept_energy = 1;          ///< Share of the whitened, weighted frame's energy, from 0 to 1.
  bool whitened = false;           ///< False without a usable noise covariance.
};

/// Designs the mixing from one frame.
///
/// `noise_covariance` is E[n nᴴ] as [coil][coil] in any scale, or empty; any other size is an Error.
/// `virtual_coils` 0 keeps up to 12 channels, and of more the fewest from 8 to 12 that hold nearly all the
/// energy. Each simultaneous slice after the first adds 4 to these numbers, since the coils have to tell the
/// slices apart too. Asking for more than there are keeps all.
CoilMixing design_coil_mixing(const Kspace& frame, std::span<const Complex> noise_covariance,
                              int virtual_coils, int slices = 1);

/// Keeps as many components of a later frame, and combines them into virtual coils that are as like the old
/// ones as they can be (Zhang et al., MRM 69:571, 2013). So the solver's sensitivities and the image's phase
/// still hold.
CoilMixing follow_coil_mixing(const CoilMixing& old, const Kspace& frame,
                              std::span<const Complex> noise_covariance);

/// Returns the share of the samples' energy that the mixing discards. A row has one sample's channels.
double discarded_share(const CoilMixing& mixing, ArrayView<const Complex> samples);

}  // namespace tactus::mri
