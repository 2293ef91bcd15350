#include "recon/mri/phantom/blob_spectrum.hpp"

#include <cmath>
#include <numbers>

namespace tactus::mri {
namespace {

/// Returns exp(2πi · turns) to 1e-5, by the series of the half angle. Unlike sinf and cosf, it vectorizes.
inline Complex series_phasor(float turns) {
  const auto whole = static_cast<float>(static_cast<int>(turns + std::copysign(0.5F, turns)));
  const float half = std::numbers::pi_v<float> * (turns - whole);
  const float u = half * half;
  const float sine = half * (1 + u * (-1.F / 6 + u * (1.F / 120 + u * (-1.F / 5040 + u * (1.F / 362880)))));
  const float cosine =
      1 + u * (-0.5F + u * (1.F / 24 + u * (-1.F / 720 + u * (1.F / 40320 - u * (1.F / 3628800)))));
  return {cosine * cosine - sine * sine, 2 * sine * cosine};
}

}  // namespace

BlobSpectrum::BlobSpectrum(const Blobs& blobs)
    : sigma_(blobs.sigma), cosines_(blobs.centres.size()), sines_(blobs.centres.size()) {
  for (std::size_t blob = 0; blob < blobs.centres.size(); ++blob) {
    const float x = x_.emplace_back(blobs.centres[blob].real());
    const float y = y_.emplace_back(blobs.centres[blob].imag());
    weights_.push_back(2 * std::numbers::pi * sigma_ * sigma_ * blobs.contrasts[blob]);
    auto& waves = harmonic_waves_.emplace_back();
    for (int h = 0; h < kPairs; ++h) {
      const Complex wave =
          series_phasor(harmonic_cycles(h % kAxisHarmonics) * x + harmonic_cycles(h / kAxisHarmonics) * y);
      waves[h] = wave.re;
      waves[kPairs + h] = wave.im;
    }
  }
}

Complex BlobSpectrum::at(double kx, double ky) {
  return is_negligible(kx, ky) ? Complex{} : turn(kx, ky) * static_cast<float>(envelope(kx) * envelope(ky));
}

void BlobSpectrum::add_shifted(double kx, double ky, ShiftedSpectra& spectra) {
  if (is_negligible(kx, ky)) return;
  ShiftedSpectra sums;
  sums[kPairs] = turn(kx, ky);
  float re[2 * kPairs] = {};
  float im[2 * kPairs] = {};
  for (std::size_t blob = 0; blob < weights_.size(); ++blob) {
    const float* waves = harmonic_waves_[blob].data();
    const float cosine = cosines_[blob];
    const float sine = sines_[blob];
#pragma GCC unroll 24
    for (int h = 0; h < 2 * kPairs; ++h) {
      re[h] += cosine * waves[h];
      im[h] += sine * waves[h];
    }
  }
  for (int h = 0; h < kPairs; ++h) {
    const Complex even{re[h], im[h]};
    const Complex odd{-im[kPairs + h], re[kPairs + h]};
    sums[h] = even + odd;
    sums[kHarmonics - 1 - h] = even - odd;
  }
  std::array<float, kAxisHarmonics> along_x;
  for (int x = 0; x < kAxisHarmonics; ++x) along_x[x] = envelope(kx - harmonic_cycles(x));
  for (int y = 0; y < kAxisHarmonics; ++y) {
    const float along_y = envelope(ky - harmonic_cycles(y));
    for (int x = 0; x < kAxisHarmonics; ++x)
      spectra[y * kAxisHarmonics + x] += sums[y * kAxisHarmonics + x] * (along_x[x] * along_y);
  }
}

/// The envelope is then below 1e-6. A NaN position counts too.
bool BlobSpectrum::is_negligible(double kx, double ky) const {
  return !((kx * kx + ky * ky) * sigma_ * sigma_ < 0.75);
}

double BlobSpectrum::envelope(double cycles) const {
  const double spread = std::numbers::pi * sigma_ * cycles;
  return std::exp(-2 * spread * spread);
}

Complex BlobSpectrum::turn(double kx, double ky) {
  const auto turns_x = static_cast<float>(-kx);
  const auto turns_y = static_cast<float>(-ky);
  const int count = static_cast<int>(weights_.size());
  for (int blob = 0; blob < count; ++blob) {
    const Complex wave = series_phasor(turns_x * x_[blob] + turns_y * y_[blob]) * weights_[blob];
    cosines_[blob] = wave.re;
    sines_[blob] = wave.im;
  }
  float re = 0;
  float im = 0;
#pragma omp simd reduction(+ : re, im)
  for (int blob = 0; blob < count; ++blob) {
    re += cosines_[blob];
    im += sines_[blob];
  }
  return {re, im};
}

}  // namespace tactus::mri
