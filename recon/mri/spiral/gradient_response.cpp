#include "recon/mri/spiral/gradient_response.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "kernels/error.hpp"

namespace tactus::mri {
namespace {

/// Gradients play nothing faster, and measurements show little but noise there.
constexpr double kWidestBandHz = 30e3;

}  // namespace

GradientResponse::GradientResponse(std::vector<ResponseRow> rows) : rows_(std::move(rows)) {
  // A response is a quotient, which fails where the test pulses have no energy, often at 0 Hz.
  std::erase_if(rows_, [](const ResponseRow& row) {
    return !(row.hertz > 0) || !std::isfinite(std::abs(row.gains[0] + row.gains[1] + row.gains[2]));
  });
  std::ranges::sort(rows_, {}, &ResponseRow::hertz);
  constexpr double kLeastBandHz = 5e3;
  constexpr double kSlowHz = 500;
  if (rows_.empty() || rows_.front().hertz > kSlowHz || rows_.back().hertz < kLeastBandHz) {
    throw Error(
        fmt::format("its frequencies have to reach from {} Hz or less to {} Hz or more; give them in Hz",
                    kSlowHz, kLeastBandHz));
  }
  for (int axis = 0; const std::complex<double> gain : gains_at(kSlowHz)) {
    constexpr double kMostDeviation = 0.25;
    if (std::abs(gain - 1.0) > kMostDeviation) {
      throw Error(fmt::format("its {} gradient has the gain {:.3g}{:+.3g}i at {} Hz; an ideal one has 1",
                              "xyz"[axis], gain.real(), gain.imag(), kSlowHz));
    }
    ++axis;
  }
}

std::array<std::complex<double>, 3> GradientResponse::gains_at(double hertz) const {
  const auto after =
      std::ranges::lower_bound(rows_, std::min(hertz, rows_.back().hertz), {}, &ResponseRow::hertz);
  std::array<std::complex<double>, 3> gains = after->gains;
  // An impulse response is real, so the first row has its conjugate at the negative frequency.
  const bool is_first = after == rows_.begin();
  const double span = after->hertz - (is_first ? -after->hertz : after[-1].hertz);
  for (int axis = 0; axis < 3; ++axis) {
    const std::complex<double> before = is_first ? std::conj(gains[axis]) : after[-1].gains[axis];
    gains[axis] += (before - gains[axis]) * ((after->hertz - hertz) / span);
  }
  return gains;
}

ResponseFilter GradientResponse::filter_for(const ReadoutTimes& readout) const {
  using std::numbers::pi;
  // Short lags have a tap for each sample. Longer ones hold slow eddy currents and vibrations, and share
  // taps.
  constexpr double kNearS = 2e-4;
  constexpr int kLeastNearSamples = 16;
  constexpr double kFarStepS = 4e-5;
  constexpr double kLongestLagS = 0.05;
  const int near = std::max(kLeastNearSamples, static_cast<int>(kNearS / readout.dwell_s));
  const int far_step = 1 + 2 * static_cast<int>(0.5 * kFarStepS / readout.dwell_s);
  const double longest_s = std::min(readout.duration_s(), kLongestLagS) + near * readout.dwell_s;

  // The response repeats after 1 / step_hz, which has to lie well beyond the longest lag.
  constexpr double kCoarsestStepHz = 20;
  const double step_hz = std::min(kCoarsestStepHz, 0.25 / longest_s);
  const double band_hz = std::min({kWidestBandHz, rows_.back().hertz, 0.5 / readout.dwell_s});
  ResponseFilter filter{{}, near};
  const auto add_taps = [&](int first_lag, int last_lag, int step) {
    std::vector<ResponseRow> errors;
    for (int index = 0; (index + 0.5) * step_hz < band_hz; ++index) {
      const double hertz = (index + 0.5) * step_hz;
      // The band's upper half fades to the ideal response, so that the filter does not ring.
      const double fading = std::pow(std::sin(pi * std::max(hertz / band_hz, 0.5)), 2);
      const double width_s = std::sin(pi * hertz * step * readout.dwell_s) /
                             std::sin(pi * hertz * readout.dwell_s) * readout.dwell_s;
      for (std::complex<double>& gain : errors.emplace_back(hertz, gains_at(hertz)).gains)
        gain = (gain - 1.0) * (2 * step_hz * fading * width_s);
    }
    for (int lag = first_lag; lag <= last_lag; lag += step) {
      std::complex<double> wave = std::polar(1.0, pi * step_hz * lag * readout.dwell_s);
      const std::complex<double> turn = wave * wave;
      std::array<double, 3> sums{};
      for (const ResponseRow& row : errors) {
        for (int axis = 0; axis < 3; ++axis) sums[axis] += (row.gains[axis] * wave).real();
        wave *= turn;
      }
      filter.taps.push_back(
          {{static_cast<float>(sums[0]), static_cast<float>(sums[1]), static_cast<float>(sums[2])}, lag});
    }
  };
  add_taps(-near, near, 1);
  add_taps(near + 1 + far_step / 2, static_cast<int>(longest_s / readout.dwell_s), far_step);
  return filter;
}

}  // namespace tactus::mri
