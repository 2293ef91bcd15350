#pragma once

#include "recon/tomo/corrections/binned_scan.hpp"
#include "recon/tomo/corrections/view_corrector.hpp"

namespace tactus::tomo {

/// Gives a model that has its mask the prior, and returns whether the scan has fewer streaks with it. `plain`
/// has the uncorrected slices that the rays through metal cross. Gives way to urgent work.
bool find_prior(Stream& stream, const BinnedScan& scan, const std::shared_ptr<MetalModel>& model,
                Volume plain);

}  // namespace tactus::tomo
