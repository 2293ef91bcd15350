#pragma once

#include "protocols/pipeline/stage.hpp"

namespace tactus::protocols {

StageKind diffusion_stage();
StageKind wall_search_stage();
StageKind wall_tracking_stage();

inline std::vector<StageKind> wall_stage_kinds() {
  return {diffusion_stage(), wall_search_stage(), wall_tracking_stage()};
}

}  // namespace tactus::protocols
