#include "io/ingest/cartesian/cartesian_lines.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <complex>
#include <functional>
#include <map>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#include "io/fail.hpp"
#include "io/ingest/readout.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

bool exists(const KPoint& k) { return !std::isnan(k.x); }

int column_of(const KPoint& k, CartesianSpacing spacing) {
  return static_cast<int>(std::lround(k.x / spacing.x));
}

/// Returns the first column and the number of columns.
std::pair<int, int> column_range(const Kspace& frame, CartesianSpacing spacing) {
  int first = INT_MAX;
  int last = INT_MIN;
  for (const KPoint& k : frame.trajectory) {
    if (!exists(k)) continue;
    first = std::min(first, column_of(k, spacing));
    last = std::max(last, column_of(k, spacing));
  }
  return {first, last - first + 1};
}

/// Returns the power of each sample, summed over all coils.
std::vector<double> powers_along(const Kspace& frame, int readout) {
  std::vector<double> powers(frame.samples_per_readout);
  for (int coil = 0; coil < frame.coils; ++coil) {
    for (int sample = 0; sample < frame.samples_per_readout; ++sample) {
      const float power = norm(frame.value(readout, coil, sample));
      powers[sample] += std::isfinite(power) ? power : 0;
    }
  }
  return powers;
}

double sum_of(const std::vector<double>& powers) { return std::reduce(powers.begin(), powers.end()); }

/// Whether the phase at `sample` advances evenly from line to line, as an offset across the lines makes it.
/// Half a turn does not count, since balanced sequences alternate their phase.
bool has_phase_ramp(const Kspace& frame, int sample) {
  constexpr double kCoherent = 0.95;
  constexpr double kLeastStepRad = 0.09;
  std::complex<double> sum;
  double magnitudes = 0;
  for (int readout = 1; readout < frame.readouts(); ++readout) {
    for (int coil = 0; coil < frame.coils; ++coil) {
      const Complex step = frame.value(readout, coil, sample) * conj(frame.value(readout - 1, coil, sample));
      if (!std::isfinite(step.re + step.im)) continue;
      sum += std::complex<double>(step.re, step.im);
      magnitudes += std::hypot(step.re, step.im);
    }
  }
  const double step_rad = std::abs(std::arg(sum));
  // A ramp of more than a whole turn is no drift of the field.
  return std::abs(sum) > kCoherent * magnitudes && step_rad > kLeastStepRad &&
         step_rad < std::numbers::pi - kLeastStepRad && step_rad * frame.readouts() > 2 * std::numbers::pi;
}

}  // namespace

/// Every readout has a sample that exists, and equal lines got their positions by the same arithmetic.
float line_of(const Kspace& frame, int readout) {
  const KPoint* first = &frame.position(readout, 0);
  return std::find_if(first, first + frame.samples_per_readout, exists)->y;
}

float strongest_line(const Kspace& frame) {
  std::vector<double> energies(frame.readouts());
  for (int readout = 0; readout < frame.readouts(); ++readout)
    energies[readout] = sum_of(powers_along(frame, readout));
  return line_of(frame, static_cast<int>(std::ranges::max_element(energies) - energies.begin()));
}

bool look_like_spokes(const Kspace& frame) {
  constexpr int kFewestLines = 5;
  constexpr double kClearEcho = 10;  // times the mean along the line
  // This is a share of the strongest echo. A scan begins above its steady state, but a few lines may all lie
  // near the centre.
  const double strong_echo = frame.readouts() < 8 ? 0.5 : 0.1;
  std::vector<double> echoes;
  std::vector<double> total(frame.samples_per_readout);
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    const std::vector<double> powers = powers_along(frame, readout);
    const double peak = std::ranges::max(powers);
    echoes.push_back(peak > kClearEcho * sum_of(powers) / powers.size() ? peak : 0);
    std::ranges::transform(total, powers, total.begin(), std::plus());
  }
  std::ranges::sort(echoes);
  return frame.readouts() >= kFewestLines && echoes[echoes.size() / 4] > strong_echo * echoes.back() &&
         !has_phase_ramp(frame, static_cast<int>(std::ranges::max_element(total) - total.begin()));
}

float find_misplaced_centre(const Kspace& frame, float tolerance) {
  constexpr double kClearPeak = 10;
  std::map<float, double> energies;
  for (int readout = 0; readout < frame.readouts(); ++readout)
    energies[line_of(frame, readout)] = sum_of(powers_along(frame, readout));
  const auto peak = std::ranges::max_element(energies, {}, [](const auto& line) { return line.second; });
  // An echo has flanks, and a spike of interference has none.
  const auto strongest_besides = [&] {
    double strongest = 0;
    for (const auto& [line, energy] : energies)
      strongest = line == peak->first ? strongest : std::max(strongest, energy);
    return strongest;
  }();
  const auto central = energies.lower_bound(0);
  const double elsewhere = std::max(
      {energies.begin()->second, energies.rbegin()->second, central == energies.end() ? 0 : central->second});
  return std::abs(peak->first) > tolerance && strongest_besides > kClearPeak * elsewhere ? peak->first : 0;
}

bool average_repeated_lines(Kspace& frame, CartesianSpacing spacing) {
  std::map<float, int> row_of_line;
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    row_of_line.try_emplace(line_of(frame, readout), static_cast<int>(row_of_line.size()));
  }
  if (std::ssize(row_of_line) == frame.readouts()) return false;

  const auto [first_column, columns] = column_range(frame, spacing);
  const std::size_t points = row_of_line.size() * columns;
  if (points * frame.coils * sizeof(Complex) > kMaxKspaceBytes) {
    fail("a frame's lines span more than {} MiB; check their centre samples", kMaxKspaceBytes / kMebibyte);
  }
  Kspace mean{frame.coils, columns, std::vector(points, kNoPosition),
              std::vector<Complex>(points * frame.coils)};
  std::vector<int> counts(mean.data.size());
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    const int row = row_of_line[line_of(frame, readout)];
    for (int sample = 0; sample < frame.samples_per_readout; ++sample) {
      const KPoint k = frame.position(readout, sample);
      if (!exists(k)) continue;
      const int column = column_of(k, spacing) - first_column;
      mean.trajectory[row * columns + column] = k;
      for (int coil = 0; coil < frame.coils; ++coil) {
        const Complex value = frame.value(readout, coil, sample);
        const int at = (row * frame.coils + coil) * columns + column;
        if (std::isfinite(value.re + value.im)) {
          mean.data[at] =
              ++counts[at] == 1 ? value : mean.data[at] + (value - mean.data[at]) * (1.0F / counts[at]);
        } else if (counts[at] == 0) {
          mean.data[at] = value;
        }
      }
    }
  }
  frame = std::move(mean);
  return true;
}

}  // namespace tactus::io
