// The Fourier transform of Gaussian blobs, by direct sums.
#pragma once

#include <array>
#include <vector>

#include "kernels/complex.hpp"
#include "recon/mri/phantom/chest.hpp"

namespace tactus::mri {

/// A coil's sensitivity is the product of a profile along x and one along y, each a Fourier series.
inline constexpr int kAxisHarmonics = 5;
inline constexpr int kHarmonics = kAxisHarmonics * kAxisHarmonics;

constexpr double harmonic_cycles(int harmonic) {
  constexpr double kPeriodFovs = 1.9;
  return (harmonic - (kAxisHarmonics - 1) / 2.0) / kPeriodFovs;
}

/// A spectrum S at k − h for each of the coils' harmonics h, as [along y][along x].
using ShiftedSpectra = std::array<Complex, kHarmonics>;

class BlobSpectrum {
 public:
  explicit BlobSpectrum(const Blobs& blobs);

  Complex at(double kx, double ky);
  void add_shifted(double kx, double ky, ShiftedSpectra& spectra);

 private:
  /// Harmonics h and −h have conjugate waves, so one cosine and one sine serve both.
  static constexpr int kPairs = kHarmonics / 2;

  bool is_negligible(double kx, double ky) const;
  double envelope(double cycles) const;
  /// Sets cosines_ and sines_ to each blob's weight · exp(−2πi k·centre), and returns their sum.
  Complex turn(double kx, double ky);

  double sigma_;
  std::vector<float> x_;
  std::vector<float> y_;
  std::vector<float> weights_;
  std::vector<std::array<float, 2 * kPairs>> harmonic_waves_;  ///< [blob][the cosines, then the sines]
  std::vector<float> cosines_;
  std::vector<float> sines_;
};

}  // namespace tactus::mri
