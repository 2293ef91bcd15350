// Where views were lost, or have changed places, on their way from the detector.
// See docs/wire-protocol.md.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "io/scan.hpp"
#include "recon/tomo/problem.hpp"

namespace tactus::protocols {

/// For each of at most `expected` views, its place in the geometry. Empty if the counters show nothing amiss,
/// or do not tell.
std::optional<std::vector<int>> places_of_views(std::span<const io::SenderCounters> views, int expected);

/// Moves each view to its place. Blank ones fill the rest, so that the reconstruction leaves both out alike.
void place_views(std::span<const int> places, tomo::Problem& problem);

}  // namespace tactus::protocols
