#pragma once

#include "kernels/mri/kspace.hpp"

namespace tactus {

/// Whether a Cartesian frame lacks more than 5% of the samples within its lines. Gaps next to weak samples do
/// not count, since those are values that were rounded to zero.
bool has_gaps_in_lines(const Kspace& frame);

}  // namespace tactus
