// The measured transfer functions of the three gradients, as a filter for trajectories. See
// docs/methods/spirals.md.
#pragma once

#include <array>
#include <complex>
#include <vector>

#include "kernels/mri/spiral/response_kernels.hpp"
#include "recon/mri/spiral/time_segments.hpp"

namespace tactus::mri {

/// A delay d has the gain exp(−2πi f d).
struct ResponseRow {
  double hertz;
  std::array<std::complex<double>, 3> gains;
};

struct ResponseFilter {
  std::vector<ResponseTap> taps;
  int lead_samples;  ///< see FilterTrajectory
};

class GradientResponse {
 public:
  /// The rows may have any order, and those below 0 Hz are not needed. Throws an Error if they are not
  /// plausible.
  explicit GradientResponse(std::vector<ResponseRow> rows);

  ResponseFilter filter_for(const ReadoutTimes& readout) const;

 private:
  std::array<std::complex<double>, 3> gains_at(double hertz) const;

  std::vector<ResponseRow> rows_;  ///< by rising frequency
};

}  // namespace tactus::mri
