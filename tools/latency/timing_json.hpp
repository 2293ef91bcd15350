// What the API and `replay --report` say of a scan's timing. See docs/dashboard.md.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tools/latency/verdict.hpp"

namespace tactus::tools {

nlohmann::ordered_json timing_json(const FrameStatistics& frames, const TimingVerdict& verdict);
/// Returns a list of [seconds, mean ms, most ms, late, dropped].
nlohmann::ordered_json history_json(const LatencyHistory& history);

/// Rounds to a thousandth, which keeps JSON short.
double rounded(double value);

}  // namespace tactus::tools
