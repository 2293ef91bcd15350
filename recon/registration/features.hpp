// What is compared with DRRs at each pixel of a view.
#pragma once

#include <vector>

#include "kernels/registration/match_kernels.hpp"
#include "recon/registration/views.hpp"

namespace tactus::registration {

/// A pixel counts if it and its neighbours are unmasked. The others' features are 0. Edges saturate at a
/// length that is usual in this view, so its scale does not matter.
std::vector<TargetPixel> features_of(Stream& stream, const View& view, Measure measure);

/// Subtracts the local mean. In coarse pixels, the slopes of the flesh would otherwise drown the bones'
/// edges.
View details_of(const View& view);

/// The length at which the gradients of a DRR saturate, if its pixels measure `pixel_mm` at the volume.
float drr_knee(double pixel_mm);

}  // namespace tactus::registration
