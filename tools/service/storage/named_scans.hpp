#pragma once

#include "tools/service/config.hpp"
#include "tools/service/live_state.hpp"

namespace tactus::service {

/// Returns the highest id of a scan that a stored job, an export or a recording names, or 0. Those may be
/// older than the history.
ScanId highest_named_scan(const Config& config);

}  // namespace tactus::service
