#include "recon/mri/phantom/slice_spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tactus::mri {
namespace {

constexpr int kTableStepsPerCycle = 512;  // linear interpolation is then good to 2e-5

double exact_disc_spectrum(double radius_cycles) {
  // The C library's j1, since std::cyl_bessel_j is far slower.
  return radius_cycles == 0 ? std::numbers::pi : ::j1(2 * std::numbers::pi * radius_cycles) / radius_cycles;
}

}  // namespace

// No ellipse reaches further than half a field of view from its centre.
DiscSpectrum::DiscSpectrum(int matrix) : table_((matrix / 4 + 2) * kTableStepsPerCycle) {
  for (int step = 0; step < std::ssize(table_); ++step)
    table_[step] = static_cast<float>(exact_disc_spectrum(static_cast<double>(step) / kTableStepsPerCycle));
}

double DiscSpectrum::at(std::complex<double> cycles) const {
  // std::abs guards against overflow, at several times the cost.
  const double radius_cycles = std::sqrt(std::norm(cycles));
  const double place = radius_cycles * kTableStepsPerCycle;
  if (place < static_cast<double>(std::ssize(table_) - 1)) {
    const int step = static_cast<int>(place);
    const double below = table_[step];
    return below + (place - step) * (table_[step + 1] - below);
  }
  return exact_disc_spectrum(radius_cycles);  // NaN comes here too
}

SliceSpectrum::EllipseSpectrum::EllipseSpectrum(const Ellipse& shape, std::complex<double> factor)
    : ellipse(shape), weight(shape.contrast * shape.half_width * shape.half_height * factor) {
  for (int h = 0; h < kHarmonics; ++h) {
    const double hx = harmonic_cycles(h % kAxisHarmonics);
    const double hy = harmonic_cycles(h / kAxisHarmonics);
    stretched_harmonic[h] = stretched(hx, hy);
    harmonic_factor[h] = to_single(weight * shift(-hx, -hy));
  }
}

std::complex<double> SliceSpectrum::EllipseSpectrum::stretched(double kx, double ky) const {
  return {ellipse.half_width * (kx * ellipse.axis.real() + ky * ellipse.axis.imag()),
          ellipse.half_height * (ky * ellipse.axis.real() - kx * ellipse.axis.imag())};
}

std::complex<double> SliceSpectrum::EllipseSpectrum::shift(double kx, double ky) const {
  return exact_phasor(-(kx * ellipse.x + ky * ellipse.y));
}

SliceSpectrum::SliceSpectrum(const ChestSlice& slice, const DiscSpectrum& disc)
    : disc_(disc), blobs_(slice.blobs.begin(), slice.blobs.end()) {
  for (const Ellipse& ellipse : slice.ellipses) ellipses_.emplace_back(ellipse, 1);
}

// Each disc adds the step from the ring around it to its own.
void SliceSpectrum::turn(const Ellipse& part, const std::function<double(double)>& cycles_at, int matrix) {
  const int rings = std::max(16, static_cast<int>(std::ceil(2 * part.half_width * matrix)));
  std::complex<double> around = 1;
  for (int ring = rings; ring > 0; --ring) {
    const std::complex<double> within = exact_phasor(cycles_at((ring - 0.5) / rings));
    const double radius = part.half_width * ring / rings;
    if (within != around)
      ellipses_.emplace_back(Ellipse{part.contrast, part.x, part.y, radius, radius}, within - around);
    around = within;
  }
}

Complex SliceSpectrum::at(double kx, double ky) {
  std::complex<double> sum = 0;
  for (const EllipseSpectrum& ellipse : ellipses_)
    sum += ellipse.weight * disc_.at(ellipse.stretched(kx, ky)) * ellipse.shift(kx, ky);
  Complex value = to_single(sum);
  for (BlobSpectrum& blobs : blobs_) value += blobs.at(kx, ky);
  return value;
}

ShiftedSpectra SliceSpectrum::shifted(double kx, double ky) {
  ShiftedSpectra spectra{};
  for (BlobSpectrum& blobs : blobs_) blobs.add_shifted(kx, ky, spectra);
  for (const EllipseSpectrum& ellipse : ellipses_) {
    const std::complex<double> stretched = ellipse.stretched(kx, ky);
    const Complex shift = to_single(ellipse.shift(kx, ky));
    std::array<float, kHarmonics> disc;
    for (int h = 0; h < kHarmonics; ++h)
      disc[h] = static_cast<float>(disc_.at(stretched - ellipse.stretched_harmonic[h]));
    for (int h = 0; h < kHarmonics; ++h) spectra[h] += shift * ellipse.harmonic_factor[h] * disc[h];
  }
  return spectra;
}

}  // namespace tactus::mri
