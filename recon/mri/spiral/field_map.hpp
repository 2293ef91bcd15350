// Makes a user's field map fit for the solver. See docs/methods/spirals.md.
#pragma once

#include <vector>

#include "kernels/extent.hpp"

namespace tactus::mri {

struct FieldMap {
  Extent size;
  std::vector<float> hertz;  ///< [y][x]
};

/// Whether zeros surround a field that varies. They may then be a mask's, or the field of the tissue there.
bool may_be_masked(const FieldMap& map);

/// Replaces what is no measurement by the nearest values that are: NaN, a huge constant around the body,
/// zeros if the map `is_masked`, and the air's noise. The tissue's noise is smoothed. A map without any
/// measurement becomes 0.
FieldMap without_wild_values(FieldMap map, bool is_masked);

/// Interpolates linearly. Both sizes cover the same field of view, whose centre is pixel N / 2.
FieldMap resampled(const FieldMap& map, Extent size);

}  // namespace tactus::mri
