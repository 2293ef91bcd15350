// What a header's user parameters say of a flow scan. A direction is a set's number less 1.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "io/scan.hpp"

namespace tactus::io::mrd {

/// Whether the functions below read a parameter of this name. They ignore its case.
bool is_flow_parameter(std::string_view name);

/// A direction without a VENC of its own has the first one's, since converters state only that.
std::optional<double> stated_venc_cm_s(const SequenceParameters& sequence, int direction);

/// Whether that direction is through the plane, if the header tells.
std::optional<bool> is_through_plane(const SequenceParameters& sequence, int direction);

/// Returns the factors of the concomitant terms, with 0 where the header has none.
std::array<double, 4> maxwell_coefficients(const SequenceParameters& sequence, int direction);

}  // namespace tactus::io::mrd
