#pragma once

#include "protocols/pipeline/measurements.hpp"

namespace tactus::protocols {

/// What the tracking stage looks for. Its columns name the floats of a WallTrack.
const Target& wall_target();

}  // namespace tactus::protocols
