#pragma once

#include "protocols/pipeline/stage.hpp"

namespace tactus::protocols {

// detector_stages.cpp
StageKind detector_stage();
StageKind lag_stage();
StageKind geometry_stage();

// noise_stages.cpp
StageKind average_stage();
StageKind smoothing_stage();
StageKind median_stage();

// convolution_stages.cpp
StageKind convolution_stage();
StageKind enhancement_stage();

// subtraction_stages.cpp
StageKind subtraction_stage();
StageKind roadmap_stage();
/// Whether one of these two leaves the choice of the mask to the input.
bool takes_named_masks(const Settings& settings);

// output_stages.cpp
StageKind window_stage();
StageKind display_stage();
StageKind values_stage();
/// Puts out the counts as they are, as floats: for any series of images.
StageKind intensity_stage();
/// Puts out transmission. Its settings are for whoever makes a volume of that.
StageKind tomo_stage();

inline std::vector<StageKind> xray_stage_kinds() {
  return {detector_stage(), lag_stage(),         geometry_stage(),    average_stage(),     smoothing_stage(),
          median_stage(),   convolution_stage(), enhancement_stage(), subtraction_stage(), roadmap_stage(),
          window_stage(),   display_stage(),     values_stage(),      tomo_stage(),        intensity_stage()};
}

}  // namespace tactus::protocols
