#pragma once

#include "protocols/stage.hpp"

namespace tactus::protocols {

StageKind diffusion_stage();
StageKind wall_search_stage();
StageKind wall_tracking_stage();

}  // namespace tactus::protocols
