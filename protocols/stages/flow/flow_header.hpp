// What a header's user parameters say of a flow scan. A direction is a set's number less 1.
#pragma once

#include <optional>

#include "io/scan.hpp"
#include "recon/flow/concomitant_fields.hpp"

namespace tactus::protocols {

/// A direction without a VENC of its own has the first one's, since converters state only that.
std::optional<double> stated_venc_cm_s(const io::SequenceParameters& sequence, int direction);

/// Whether that direction is through the plane, if the header tells.
std::optional<bool> is_through_plane(const io::SequenceParameters& sequence, int direction);

/// They are 0 where the header has none.
flow::MaxwellCoefficients maxwell_coefficients(const io::SequenceParameters& sequence, int direction);

}  // namespace tactus::protocols
