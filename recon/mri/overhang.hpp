#pragma once

#include <array>

#include "kernels/mri/kspace.hpp"
#include "recon/mri/image_grid.hpp"

namespace tactus::mri {

/// How wide and high a centred rectangle has to be to hold the body, in fields of view, from 1 to 2. Only
/// straight, oversampled readouts through the centre can tell: the Fourier transform of each is a projection
/// of the body, and the projections' ends enclose it.
std::array<float, 2> body_extent(const Kspace& frame);

/// `grid` if its support holds the body that `frame` shows, and else the smallest fast one that does.
ImageGrid widened_for_body(const ImageGrid& grid, const Kspace& frame);

}  // namespace tactus::mri
