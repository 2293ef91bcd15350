// The phantom's receive coils, whose sensitivities are short Fourier series.
#pragma once

#include <array>
#include <complex>
#include <vector>

#include "recon/mri/phantom/blob_spectrum.hpp"

namespace tactus::mri {

/// The coils lie evenly around the chest, starting in front of the heart, each with a phase of its own. They
/// take turns among three rings along the body.
class CoilArray {
 public:
  CoilArray(int count, double height_fovs);

  /// A harmonic h shifts the object's spectrum S, so a coil measures Σ coefficient(h) · S(k − h).
  Complex measure(int coil, const ShiftedSpectra& spectrum) const;
  /// Returns an image [y][x].
  std::vector<float> root_sum_of_squares(int matrix) const;

 private:
  using Profile = std::array<std::complex<double>, kAxisHarmonics>;
  struct Coil {
    Profile along_x;
    Profile along_y;
    ShiftedSpectra coefficients = {};  ///< are the products of both
  };

  static Profile bump(double centre_fovs, double twist);
  static double energy_at(const Profile& profile, double position_fovs);

  std::vector<Coil> coils_;
};

}  // namespace tactus::mri
