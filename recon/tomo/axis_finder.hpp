#pragma once

#include <span>

#include "recon/tomo/plan.hpp"

namespace tactus::tomo {

/// Finds where rays that cross the object in opposite senses agree best. `views` are as the geometry has
/// them, and `air` has their levels. Works on the host, and gives way to urgent work. Throws Error if the
/// views cannot tell.
AxisShift find_axis(Stream& stream, const Problem& problem, const RowViews& views,
                    std::span<const float> air);

}  // namespace tactus::tomo
