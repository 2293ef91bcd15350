#include "recon/tomo/filter_response.hpp"

#include <cmath>
#include <numbers>

namespace tactus::tomo {
namespace {

using std::numbers::pi;

/// Returns the filter's window at a share of the cutoff.
double window(Filter filter, double share) {
  if (share > 1) return 0;
  switch (filter) {
    case Filter::kSheppLogan:
      return share == 0 ? 1 : std::sin(pi / 2 * share) / (pi / 2 * share);
    case Filter::kCosine:
      return std::cos(pi / 2 * share);
    case Filter::kHamming:
      return 0.54 + 0.46 * std::cos(pi * share);
    case Filter::kHann:
      return 0.5 + 0.5 * std::cos(pi * share);
    default:
      return 1;
  }
}

/// Transforms the ramp's taps (Kak and Slaney, 1988). Sampling |frequency| would lower the whole volume.
std::vector<double> ramp(const std::vector<double>& cosines) {
  const int length = static_cast<int>(cosines.size());
  std::vector<double> gains(length / 2 + 1, 0.25);
  for (int tap = 1; tap < length / 2; tap += 2) {
    const double both_sides = 2 / (pi * pi * tap * tap);
    int phase = 0;
    for (double& gain : gains) {
      gain -= both_sides * cosines[phase];
      phase = wrap(phase + tap, length);
    }
  }
  return gains;
}

}  // namespace

FilterTables::FilterTables(const LineFilter& line, Filter filter, double cutoff) {
  const int length = line.length();
  std::vector<double> cosines;
  for (int index = 0; index < length; ++index) {
    const double angle = 2 * pi * index / length;
    cosines.push_back(std::cos(angle));
    roots.push_back({static_cast<float>(cosines.back()), static_cast<float>(-std::sin(angle))});
  }
  const std::vector<double> gains = filter == Filter::kNone ? std::vector<double>() : ramp(cosines);
  for (int index = 0; index < length; ++index) {
    const int cycles = std::min(line.frequency_at(index), length - line.frequency_at(index));
    const double gain = gains.empty() ? 1 : gains[cycles] * window(filter, 2.0 * cycles / length / cutoff);
    response.push_back(static_cast<float>(gain / length));
  }
}

}  // namespace tactus::tomo
