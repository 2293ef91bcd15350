// Where views were lost on their way from the detector. See docs/service.md.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "io/scan.hpp"

namespace tactus::protocols {

/// For each of fewer than `expected` views, its place in the geometry. Empty if the counters do not tell.
std::optional<std::vector<int>> places_of_views(std::span<const io::SenderCounters> views, int expected);

}  // namespace tactus::protocols
