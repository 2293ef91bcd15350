#pragma once

#include "protocols/pipeline/stage.hpp"

namespace tactus::protocols {

// kspace_stages.cpp
StageKind coil_compression_stage();
StageKind gradient_delay_stage();

// nlinv_stage.cpp
StageKind nlinv_stage();

// reconstruction_stages.cpp
StageKind cartesian_stage();
StageKind sliding_window_stage();

// image_stages.cpp
StageKind temporal_median_stage();
StageKind component_stage();

// encodings_stage.cpp
StageKind encodings_stage();

inline std::vector<StageKind> mri_stage_kinds() {
  return {coil_compression_stage(), gradient_delay_stage(),  nlinv_stage(),     cartesian_stage(),
          sliding_window_stage(),   temporal_median_stage(), component_stage(), encodings_stage()};
}

}  // namespace tactus::protocols
