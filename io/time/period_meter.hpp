#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "io/scan.hpp"

namespace tactus::io {

/// The mean of the intervals near the median, so that neither gaps nor coarse ticks bias it.
struct UsualInterval {
  /// There is at least one interval. Each is uncertain by `resolution_ms`.
  UsualInterval(std::vector<double> intervals_ms, double resolution_ms);

  double ms = 0;
  int count = 0;  ///< the number of intervals that went into the mean
};

/// Measures a scan's period by the times of its first frames, and then keeps it.
class PeriodMeter {
 public:
  /// Sets what is known before the first frame. It holds while the times do not contradict it.
  void expect(std::optional<double> period_ms) { period_ms_ = period_ms; }
  /// Call it for each frame, in order.
  void add(const SeriesKey& series, std::optional<double> time_ms, double resolution_ms);
  std::optional<double> period_ms() const { return period_ms_; }

 private:
  std::optional<double> period_ms_;
  std::optional<SeriesKey> first_series_;
  double round_began_ms_ = 0;  // a round runs from one frame of the first series to its next
  std::int64_t frames_in_round_ = 0;
  std::vector<double> periods_ms_;  // one for each round
};

}  // namespace tactus::io
