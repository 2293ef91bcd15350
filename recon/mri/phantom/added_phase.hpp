// The phase that a sequence adds to the phantom's own, in forms that keep its k-space in closed form.
#pragma once

#include <complex>
#include <functional>
#include <vector>

#include "recon/mri/phantom/chest.hpp"

namespace tactus::mri {

/// weight · exp(2πi cycles·x), with x in fields of view.
struct PlaneWave {
  std::complex<double> weight;
  SlicePoint cycles;
};

/// A smooth field that stands still in the scanner: a sine along one direction, and a ramp along another.
struct OffResonance {
  double reach_hz = 0;  ///< Within the body, the field stays within this much of 0.

  double hz_at(SlicePoint point) const;
  /// Returns waves whose sum is exp(−2πi · hz_at(x) · time_s), to 1e-3.
  std::vector<PlaneWave> waves(double time_s) const;
};

/// It holds for one readout.
struct AddedPhase {
  double cycles = 0;            ///< At the centre of the field of view.
  SlicePoint ramp_cycles = {};  ///< Across the field of view, along x and y.
  /// Adds to that within the vessel or the target. It takes the share of that part's radius.
  std::function<double(double)> round_part_cycles = {};
  OffResonance field = {};
  double first_sample_s = 0;  ///< The field has acted for so long when the readout begins.
  double dwell_time_s = 0;

  /// Returns all but the round part's phase.
  std::vector<PlaneWave> waves(int sample) const;
};

}  // namespace tactus::mri
