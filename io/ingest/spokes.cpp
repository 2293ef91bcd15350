#include "io/ingest/spokes.hpp"

#include <algorithm>
#include <numbers>

#include "io/fail.hpp"
#include "io/limits.hpp"

namespace tactus::io {

std::int64_t SpokeCounter::number_of(const mrd::EncodingCounters& counters) {
  const int line = counters.kspace_encode_step_1;
  const auto [found, is_new] = series_.try_emplace({counters.slice, counters.contrast, counters.set},
                                                   Series{0, line, counters.repetition, 0});
  if (series_.size() > kMaxSeries)
    fail("the scan has more than {} slices, contrasts and sets; split it", kMaxSeries);
  Series& series = found->second;
  const auto frames_on = static_cast<std::uint16_t>(counters.repetition - series.repetition);
  const bool counts_lines = series.lines_in_round > 1;
  const bool is_average = line == series.line && counts_lines && frames_on == 0;
  if (!is_new && line <= series.line && !is_average) {
    const bool may_skip_frames =
        counts_lines && series.lines_in_round <= UINT16_MAX && frames_on <= INT16_MAX;
    series.first_of_round +=
        std::int64_t{series.lines_in_round} * (may_skip_frames ? std::max<int>(frames_on, 1) : 1);
  }
  series.line = line;
  series.repetition = counters.repetition;
  series.lines_in_round = std::max(series.lines_in_round, line + 1);
  return series.first_of_round + line;
}

double spoke_angle_rad(const SpokeOrder& order, std::int64_t number, int per_turn) {
  double degrees = order.step_degrees * static_cast<double>(number);
  if (order.kind == SpokeOrder::Kind::kTurns) {
    const double arc_degrees = order.arc_degrees > 0 ? order.arc_degrees : per_turn % 2 == 1 ? 360 : 180;
    const std::int64_t turn = number / per_turn % order.turns;
    degrees = arc_degrees *
              (static_cast<double>(number % per_turn) + static_cast<double>(turn) / order.turns) / per_turn;
  }
  return (order.first_degrees + (order.is_clockwise ? -degrees : degrees)) * std::numbers::pi / 180;
}

}  // namespace tactus::io
