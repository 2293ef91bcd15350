#include "recon/mri/spiral/focus.hpp"

#include <algorithm>
#include <cmath>
#include <complex>

namespace tactus::mri {

namespace {

/// Returns the steps of the phase over those of the magnitude (after Noll et al., MRM 25:319, 1992). Large
/// steps count most, and the phase's own slope does not. Noise has about 1.
double phase_ripple(const std::vector<Complex>& image, Extent matrix) {
  constexpr int kReach = 2;  // of the window that tells the slope
  const auto at = [&](int pixel) { return std::complex<double>(image[pixel].re, image[pixel].im); };
  double of_phase = 0;
  double of_magnitude = 0;
  for (const int step : {1, matrix.width}) {
    const auto product = [&](int pixel) { return at(pixel + step) * std::conj(at(pixel)); };
    for (int y = kReach; y + kReach + 1 < matrix.height; ++y) {
      for (int x = kReach; x + kReach + 1 < matrix.width; ++x) {
        const int pixel = y * matrix.width + x;
        std::complex<double> slope = 0;
        for (int down = -kReach; down <= kReach; ++down) {
          for (int right = -kReach; right <= kReach; ++right)
            slope += product(pixel + down * matrix.width + right);
        }
        const auto [lower, higher] = std::minmax({std::norm(at(pixel)), std::norm(at(pixel + step))});
        if (!(std::norm(slope) > 0 && higher > 0)) continue;
        const double turn = std::abs((product(pixel) * std::conj(slope)).imag()) / std::abs(slope);
        const double rise = (higher - lower) / 2;
        const double weight = std::sqrt((turn * turn + rise * rise) / higher);
        of_phase += weight * turn;
        of_magnitude += weight * rise;
      }
    }
  }
  return of_magnitude > 0 ? of_phase / of_magnitude : 0;
}

/// Returns a ratio of two norms of the slopes, which is low if they lie in few pixels (after Krishnan et al.,
/// CVPR 2011).
double spread_of_edges(const std::vector<float>& magnitudes, Extent matrix) {
  double roots = 0;
  double squares = 0;
  for (int pixel = matrix.width; pixel < matrix.area(); ++pixel) {
    if (pixel % matrix.width == 0) continue;
    const double own = magnitudes[pixel];
    const double slope = std::hypot(own - magnitudes[pixel - 1], own - magnitudes[pixel - matrix.width]);
    roots += std::sqrt(slope);
    squares += slope * slope;
  }
  return squares > 0 ? roots * roots / std::sqrt(squares) : 0;
}

}  // namespace

FocusTrial::FocusTrial(const std::vector<Complex>& image, Extent matrix)
    : magnitudes_(image.size()), ripple_(phase_ripple(image, matrix)) {
  std::ranges::transform(image, magnitudes_.begin(), [](Complex value) { return abs(value); });
  blur_ = ripple_ * spread_of_edges(magnitudes_, matrix);
}

bool FocusTrial::is_sharp() const {
  constexpr double kMostRipple = 0.35;
  return ripple_ < kMostRipple;
}

bool FocusTrial::is_clearly_sharper_than(const FocusTrial& other) const {
  constexpr double kLeastLead = 1.12;
  return kLeastLead * blur_ < other.blur_;
}

bool FocusTrial::resembles(const FocusTrial& other) const {
  constexpr double kMostDifference = 0.1;
  double differences = 0;
  double squares = 0;
  for (std::size_t pixel = 0; pixel < magnitudes_.size(); ++pixel) {
    differences += std::pow(magnitudes_[pixel] - other.magnitudes_[pixel], 2);
    squares += std::pow(magnitudes_[pixel], 2);
  }
  return differences <= kMostDifference * kMostDifference * squares;
}

}  // namespace tactus::mri
