// The phase that concomitant gradient fields add to a phase difference; see Bernstein et al., MRM 39:300
// (1998).
#pragma once

#include <array>
#include <string_view>

#include "kernels/flow/velocity_kernels.hpp"
#include "kernels/math/vec3.hpp"

namespace tactus::flow {

/// The factors of z², x² + y², xz and yz that undo that phase, in turns per m² on the scanner's axes.
using MaxwellCoefficients = std::array<double, 4>;

/// Where an image's pixels lie, in metres from the isocentre and in patient coordinates.
struct PixelPlaces {
  Vec3<double> first;
  Vec3<double> per_column;
  Vec3<double> per_row;
};

/// `patient_position` is as in DICOM, such as "HFS", which is also what any unknown text is taken for.
Quadratic concomitant_correction(const MaxwellCoefficients& coefficients, const PixelPlaces& places,
                                 std::string_view patient_position);

}  // namespace tactus::flow
