// Curves and contours as the API gives them.
#pragma once

#include "tools/service/scans/scan_outputs.hpp"

namespace tactus::service {

Json describe_curves(const SeriesCurves& history);
Json describe_contours(const LatestImage& image);

// The API also has a fixed form for a tracked heart. These return null if the scan tracks none.
Json describe_walls(const LatestImage& image);
Json describe_walls(const SeriesCurves& history);
Json describe_walls(std::span<const protocols::TargetCount> counts);

}  // namespace tactus::service
