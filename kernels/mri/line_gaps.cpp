#include "kernels/mri/line_gaps.hpp"

#include <algorithm>
#include <cmath>

namespace tactus {
namespace {

/// Returns the share of gaps in the lines, counting only samples for which `is_strong` holds and gaps between
/// two of those. A line's ends need not be sampled.
template <class IsStrong>
double share_of_gaps(const Kspace& frame, const IsStrong& is_strong) {
  double gaps = 0;
  double samples = 0;
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    int previous = -1;
    for (int sample = 0; sample < frame.samples_per_readout; ++sample) {
      if (!std::isfinite(frame.position(readout, sample).y)) continue;
      const bool counts = is_strong(readout, sample);
      if (counts && previous >= 0) gaps += sample - previous - 1;
      samples += counts ? 1 : 0;
      previous = counts ? sample : -1;
    }
  }
  return gaps / std::max(1.0, gaps + samples);
}

}  // namespace

bool has_gaps_in_lines(const Kspace& frame) {
  constexpr double kMostByChance = 0.05;
  if (share_of_gaps(frame, [](int, int) { return true; }) <= kMostByChance) return false;
  float quantum = INFINITY;
  float peak = 0;
  for (const Complex value : frame.data) {
    for (const float part : {std::abs(value.re), std::abs(value.im)}) {
      if (!std::isnormal(part)) continue;
      quantum = std::min(quantum, part);
      peak = std::max(peak, part);
    }
  }
  const float weak = std::max(4 * quantum, 1e-6F * peak);
  const auto is_strong = [&](int readout, int sample) {
    for (int coil = 0; coil < frame.coils; ++coil) {
      const Complex value = frame.value(readout, coil, sample);
      if (std::max(std::abs(value.re), std::abs(value.im)) > weak) return true;
    }
    return false;
  };
  return share_of_gaps(frame, is_strong) > kMostByChance;
}

}  // namespace tactus
