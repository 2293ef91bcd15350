#include "io/detector/cine_times.hpp"

#include <cmath>

#include "io/time/calendar.hpp"

namespace tactus::io {
namespace {

/// Returns 0 if either time is unknown. Times of day may lie on both sides of midnight.
double between_ms(std::optional<double> from_ms, std::optional<double> to_ms) {
  return from_ms && to_ms ? std::remainder(*to_ms - *from_ms, kDayMs) : 0;
}

}  // namespace

std::optional<double> CineTimes::time_ms(const FrameLabel& label, std::optional<double> acquired_ms) {
  constexpr double kShortestBeatMs = 200;
  if (latest_.empty()) first_acquired_ms_ = acquired_ms;
  const auto [place, is_new] = latest_.try_emplace(label.series);
  Image& latest = place->second;
  double step_ms = between_ms(is_new ? first_acquired_ms_ : latest.acquired_ms, acquired_ms);
  // Images of different beats differ in their trigger times only by jitter, unless those count on.
  const double trigger_step_ms = between_ms(latest.trigger_ms, label.trigger_ms);
  if (trigger_step_ms > 0 && (step_ms < kShortestBeatMs || trigger_step_ms >= kShortestBeatMs))
    step_ms = trigger_step_ms;
  latest = {latest.time_ms + step_ms, acquired_ms, label.trigger_ms};
  return is_new || step_ms != 0 ? std::optional(latest.time_ms) : std::nullopt;
}

}  // namespace tactus::io
