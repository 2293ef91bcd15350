// The settings of the stages that run nonlinear inversion.
#pragma once

#include <vector>

#include "protocols/model/settings.hpp"
#include "recon/mri/nlinv.hpp"

namespace tactus::protocols {

std::vector<Setting> nlinv_settings();
int lookahead_frames_of(const Settings& settings);
int window_frames_of(const Settings& settings);
mri::NlinvOptions nlinv_options(const Settings& settings, bool is_interleaved);

}  // namespace tactus::protocols
