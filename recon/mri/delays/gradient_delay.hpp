// Gradient delays of radial scans, estimated from the data: two spokes must have measured the same values
// where they truly cross (the idea of RING, Rosenzweig et al., MRM 81:1898, 2019). Here the three delays are
// fitted directly to the disagreement of many pairs. Tested by tests/recon/gradient_delay_test.cpp.
#pragma once

#include <optional>
#include <span>

#include "kernels/mri/kspace.hpp"

namespace tactus::mri {

struct DelayEstimate {
  GradientDelay delay;
  float error = 0;  ///< about its standard deviation, in samples
};

/// Finds delays of up to about 3 samples. Returns nothing if the frame is not made of straight spokes through
/// the centre, has too few, or holds too little signal to tell. `expected` delays save the search if the
/// spokes meet near them.
std::optional<DelayEstimate> estimate_gradient_delay(const Kspace& frame,
                                                     const std::optional<GradientDelay>& expected = {});
/// Fits one delay to all partitions of simultaneous slices. Spokes agree only within a partition.
std::optional<DelayEstimate> estimate_gradient_delay(std::span<const Kspace* const> partitions,
                                                     const std::optional<GradientDelay>& expected = {});

}  // namespace tactus::mri
