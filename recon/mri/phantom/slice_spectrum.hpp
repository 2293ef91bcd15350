// The Fourier transform of a slice of the chest, in closed form.
#pragma once

#include <array>
#include <complex>
#include <functional>
#include <vector>

#include "recon/mri/phantom/blob_spectrum.hpp"
#include "recon/mri/phantom/exact_math.hpp"

namespace tactus::mri {

/// The spectrum of the unit disc. A table holds as much of it as a scan of that matrix needs.
class DiscSpectrum {
 public:
  explicit DiscSpectrum(int matrix);

  /// Takes a position in k-space.
  double at(std::complex<double> cycles) const;

 private:
  std::vector<float> table_;
};

class SliceSpectrum {
 public:
  /// `disc` has to outlive it.
  SliceSpectrum(const ChestSlice& slice, const DiscSpectrum& disc);

  /// Gives a uniform round part of the slice a phase, which depends on the share of its radius. The phase is
  /// constant within rings of at most half a pixel.
  void turn(const Ellipse& part, const std::function<double(double)>& cycles_at, int matrix);

  Complex at(double kx, double ky);
  ShiftedSpectra shifted(double kx, double ky);

 private:
  /// An ellipse is a stretched, turned and shifted disc, and so is its spectrum:
  /// weight · disc(stretched(k)) · shift(k).
  struct EllipseSpectrum {
    EllipseSpectrum(const Ellipse& shape, std::complex<double> factor);

    std::complex<double> stretched(double kx, double ky) const;
    std::complex<double> shift(double kx, double ky) const;

    Ellipse ellipse;
    std::complex<double> weight;
    // The spectrum at k − h needs these for each harmonic h.
    std::array<std::complex<double>, kHarmonics> stretched_harmonic;
    ShiftedSpectra harmonic_factor;
  };

  const DiscSpectrum& disc_;
  std::vector<EllipseSpectrum> ellipses_;
  std::vector<BlobSpectrum> blobs_;
};

}  // namespace tactus::mri
