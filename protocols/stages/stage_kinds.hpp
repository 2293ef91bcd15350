#pragma once

#include "protocols/pipeline/stage.hpp"

namespace tactus::protocols {

const std::vector<StageKind>& built_in_stage_kinds();

}  // namespace tactus::protocols
