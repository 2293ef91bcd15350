#pragma once

#include "recon/tomo/levels/view_levels.hpp"
#include "recon/tomo/problem.hpp"

namespace tactus::tomo {

/// The level of air for each of a scan's exposed views, also for those that show none. Throws Error, with the
/// setting that settles it, if the views cannot tell.
std::vector<float> find_air(std::vector<ViewLevels> levels, const Problem& problem, const Options& options);

}  // namespace tactus::tomo
