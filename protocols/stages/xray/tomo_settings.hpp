// One table serves the flags of `tactus tomo`, a job's options and a streamed scan's settings.
#pragma once

#include "io/scan.hpp"
#include "protocols/model/settings.hpp"
#include "recon/tomo/problem.hpp"

namespace tactus::protocols {

std::vector<Setting> tomo_settings();

/// `settings` knows at least those above. Throws UsageError.
tomo::Options tomo_options(const Settings& settings);

/// Throws Error, with the setting that overrides it, if the counts cannot give true attenuation.
void check_counts(const io::DetectorDescription& detector, const tomo::Options& options);

}  // namespace tactus::protocols
