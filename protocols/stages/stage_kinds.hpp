// The table of built-in stages. To add one, write it in its domain's folder with a function that returns its
// StageKind, and name that function here. Protocol files, --help and docs/settings.md then know it.
#pragma once

#include <vector>

#include "protocols/pipeline/stage.hpp"

namespace tactus::protocols {

using DescribeKind = StageKind();

DescribeKind velocity_stage, vessel_stage;
DescribeKind gradient_response_stage, off_resonance_stage, echo_field_stage;
DescribeKind coil_compression_stage, gradient_delay_stage, nlinv_stage, cartesian_stage, sliding_window_stage,
    temporal_median_stage, component_stage, encodings_stage, detector_stage, lag_stage, geometry_stage,
    average_stage, smoothing_stage, median_stage, convolution_stage, enhancement_stage, subtraction_stage,
    roadmap_stage, window_stage, display_stage, values_stage, tomo_stage, intensity_stage, diffusion_stage,
    wall_search_stage, wall_tracking_stage;
DescribeKind reconstruction_stage, thermometry_stage, temperature_uncertainty_stage, thermal_dose_stage,
    hottest_place_stage;
DescribeKind phase_contrast_stage;
DescribeKind overlay_stage;

inline const std::vector<StageKind>& built_in_stage_kinds() {
  static const std::vector<StageKind> kinds{coil_compression_stage(),
                                            gradient_response_stage(),
                                            gradient_delay_stage(),
                                            off_resonance_stage(),
                                            echo_field_stage(),
                                            nlinv_stage(),
                                            cartesian_stage(),
                                            reconstruction_stage(),
                                            phase_contrast_stage(),
                                            sliding_window_stage(),
                                            temporal_median_stage(),
                                            component_stage(),
                                            thermometry_stage(),
                                            temperature_uncertainty_stage(),
                                            thermal_dose_stage(),
                                            hottest_place_stage(),
                                            encodings_stage(),
                                            velocity_stage(),
                                            vessel_stage(),
                                            detector_stage(),
                                            lag_stage(),
                                            geometry_stage(),
                                            average_stage(),
                                            smoothing_stage(),
                                            median_stage(),
                                            convolution_stage(),
                                            enhancement_stage(),
                                            subtraction_stage(),
                                            roadmap_stage(),
                                            window_stage(),
                                            display_stage(),
                                            values_stage(),
                                            tomo_stage(),
                                            overlay_stage(),
                                            intensity_stage(),
                                            diffusion_stage(),
                                            wall_search_stage(),
                                            wall_tracking_stage()};
  return kinds;
}

}  // namespace tactus::protocols
