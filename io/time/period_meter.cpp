#include "io/time/period_meter.hpp"

#include <algorithm>
#include <cmath>

namespace tactus::io {

UsualInterval::UsualInterval(std::vector<double> intervals_ms, double resolution_ms) {
  const auto middle = intervals_ms.begin() + (std::ssize(intervals_ms) - 1) / 2;
  std::ranges::nth_element(intervals_ms, middle);
  for (const double interval_ms : intervals_ms) {
    if (std::abs(interval_ms - *middle) > std::max(0.4 * *middle, 1.01 * resolution_ms)) continue;
    ms += interval_ms;
    ++count;
  }
  ms /= count;
}

void PeriodMeter::add(const SeriesKey& series, std::optional<double> time_ms, double resolution_ms) {
  constexpr std::size_t kMeasuredRounds = 32;
  if (!first_series_) first_series_ = series;
  if (series != *first_series_ || periods_ms_.size() == kMeasuredRounds) {
    ++frames_in_round_;
    return;
  }
  if (time_ms && *time_ms > round_began_ms_ && frames_in_round_ > 0) {
    const auto frames = static_cast<double>(frames_in_round_);
    periods_ms_.push_back((*time_ms - round_began_ms_) / frames);
    const UsualInterval usual(periods_ms_, resolution_ms / frames);
    const double error_ms = resolution_ms / frames / usual.count + 0.002 * usual.ms;
    if (!period_ms_ || std::abs(*period_ms_ - usual.ms) > error_ms) period_ms_ = usual.ms;
  }
  round_began_ms_ = time_ms.value_or(0);
  frames_in_round_ = 1;
}

}  // namespace tactus::io
