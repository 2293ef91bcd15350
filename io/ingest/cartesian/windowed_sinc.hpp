// Interpolation between the samples of a readout, whose signal is limited to the receiver's band.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

namespace tactus::io {

/// The weights of the samples from `first` on that give the value at one place. They are right to 0.1% within
/// 85% of the band.
struct WindowedSinc {
  static constexpr int kTaps = 32;

  explicit WindowedSinc(double place) : first(static_cast<int>(std::floor(place)) - kTaps / 2 + 1) {
    double sine = std::sin(std::numbers::pi * (place - first)) / std::numbers::pi;
    for (int tap = 0; tap < kTaps; ++tap, sine = -sine) {
      const double distance = place - first - tap;
      const double parabola = 1 - distance * distance * (4.0 / (kTaps * kTaps));
      weights[tap] = std::abs(distance) < 1e-6 ? 1 : sine / distance * parabola * parabola * parabola;
    }
  }

  int first;
  std::array<float, kTaps> weights{};
};

}  // namespace tactus::io
