// Where the phantom's scans sample k-space. Positions are [readout][sample], in cycles per field of view.
#pragma once

#include <vector>

#include "kernels/mri/kspace.hpp"

namespace tactus::mri {

/// Readouts that are turned from frame to frame.
struct TurningPattern {
  int matrix;
  int readouts;  ///< In one frame.
  int turns;     ///< Frames until they repeat; 0: golden angle.
};

/// Twofold oversampled, with a sample at k = 0 unless the delay moves it.
std::vector<KPoint> radial_trajectory(const TurningPattern& spokes, int frame,
                                      const GradientDelay& delay = {});

/// So many arms sample the centre fully, and a sixth of the edge.
inline constexpr int kSpiralArms = 7;

/// Arms that run outwards from k = 0. Their shape does not depend on their number.
std::vector<KPoint> spiral_trajectory(const TurningPattern& arms, int frame);

/// All lines, twofold oversampled along each.
std::vector<KPoint> cartesian_trajectory(int matrix);

}  // namespace tactus::mri
