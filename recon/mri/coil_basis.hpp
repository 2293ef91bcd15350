// The prior that coil sensitivities are smooth (Uecker et al., MRM 60:674, 2008), as a basis: cosines, each
// scaled by the Sobolev weight (1 + 220 k²)⁻¹⁶ of its frequency. The weight is nearly Gaussian and so splits
// into one factor an axis. The cosines span more than the support, so that a sensitivity may have any slope
// at its edge.
#pragma once

#include <vector>

namespace tactus::mri {

/// Returns a row of `size` pixels for each mode of one axis. It is zero outside the central `support`.
std::vector<float> coil_basis(int size, int support);

}  // namespace tactus::mri
