#pragma once

#include "protocols/pipeline/measurements.hpp"
#include "protocols/pipeline/stage.hpp"

namespace tactus::protocols {

StageKind diffusion_stage();
StageKind wall_search_stage();
StageKind wall_tracking_stage();
/// What the tracking stage looks for. Its columns name the floats of a WallTrack.
const Target& wall_target();

inline std::vector<StageKind> wall_stage_kinds() {
  return {diffusion_stage(), wall_search_stage(), wall_tracking_stage()};
}

}  // namespace tactus::protocols
