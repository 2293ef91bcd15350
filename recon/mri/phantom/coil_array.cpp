#include "recon/mri/phantom/coil_array.hpp"

#include <cmath>

#include "recon/mri/phantom/exact_math.hpp"

namespace tactus::mri {
namespace {

/// A coil's sensitivity falls and turns with the distance from its ring. It is 1 at the height 0.
std::complex<double> gain_at_height(int coil, double height_fovs) {
  constexpr double kRingSpacingFovs = 0.18;
  constexpr double kReachFovs = 0.28;
  const double ring = ((coil + 1) % 3 - 1) * kRingSpacingFovs / kReachFovs;
  const double away = ring - height_fovs / kReachFovs;
  return std::polar(std::pow((1 + ring * ring) / (1 + away * away), 1.5), std::atan(away) - std::atan(ring));
}

}  // namespace

CoilArray::CoilArray(int count, double height_fovs) {
  constexpr double kTwist = 0.35;
  for (int c = 0; c < count; ++c) {
    const std::complex<double> outward = exact_phasor(static_cast<double>(c) / count - 0.22);
    Coil coil{bump(0.48 * outward.real(), -kTwist * outward.imag()),
              bump(0.42 * outward.imag(), kTwist * outward.real())};
    for (std::complex<double>& coefficient : coil.along_x)
      coefficient *= exact_phasor(c * std::numbers::phi) * gain_at_height(c, height_fovs);
    for (int h = 0; h < kHarmonics; ++h)
      coil.coefficients[h] = to_single(coil.along_x[h % kAxisHarmonics] * coil.along_y[h / kAxisHarmonics]);
    coils_.push_back(coil);
  }
}

Complex CoilArray::measure(int coil, const ShiftedSpectra& spectrum) const {
  Complex value{};
  for (int h = 0; h < kHarmonics; ++h) value += coils_[coil].coefficients[h] * spectrum[h];
  return value;
}

std::vector<float> CoilArray::root_sum_of_squares(int matrix) const {
  std::vector<float> image(matrix * matrix);
  std::vector<double> along_x(matrix);
  for (const Coil& coil : coils_) {
    for (int x = 0; x < matrix; ++x) along_x[x] = energy_at(coil.along_x, pixel_fovs(x, matrix));
    for (int y = 0; y < matrix; ++y) {
      const double along_y = energy_at(coil.along_y, pixel_fovs(y, matrix));
      for (int x = 0; x < matrix; ++x) image[y * matrix + x] += static_cast<float>(along_x[x] * along_y);
    }
  }
  for (float& pixel : image) pixel = std::sqrt(pixel);
  return image;
}

/// cos²(θ/2) · (cos²(θ/2) + i · twist · sin θ), with θ = 0 at the coil: a bump whose phase turns across it.
CoilArray::Profile CoilArray::bump(double centre_fovs, double twist) {
  const std::array<double, kAxisHarmonics> weights = {1 - 2 * twist, 4 - 4 * twist, 6, 4 + 4 * twist,
                                                      1 + 2 * twist};
  Profile profile;
  for (int h = 0; h < kAxisHarmonics; ++h)
    profile[h] = weights[h] / 16 * exact_phasor(-harmonic_cycles(h) * centre_fovs);
  return profile;
}

double CoilArray::energy_at(const Profile& profile, double position_fovs) {
  std::complex<double> sum = 0;
  for (int h = 0; h < kAxisHarmonics; ++h)
    sum += profile[h] * exact_phasor(harmonic_cycles(h) * position_fovs);
  return std::norm(sum);
}

}  // namespace tactus::mri
