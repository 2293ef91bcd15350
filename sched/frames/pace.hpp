#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "sched/time.hpp"

namespace tactus::sched {

/// A scan's period and deadline. Where the period is not known, the first arrivals tell it.
class Pace {
 public:
  /// Frames arrive `burst` at a time, and the period is the mean time between them.
  Pace(std::optional<Duration> period, std::optional<Duration> deadline, int burst = 1)
      : period_(period), deadline_(deadline), burst_(burst) {}

  void note_arrival(Time arrival) {
    constexpr std::size_t kIntervals = 7;
    if (period_ || noted_++ % burst_ != 0) return;
    arrivals_.push_back(arrival);
    if (arrivals_.size() <= kIntervals) return;
    std::array<Duration, kIntervals> intervals{};
    for (std::size_t index = 0; index < kIntervals; ++index)
      intervals[index] = arrivals_[index + 1] - arrivals_[index];
    std::sort(intervals.begin(), intervals.end());
    period_ = std::max(intervals[kIntervals / 2] / burst_, Duration(1));
  }

  std::optional<Duration> period() const { return period_; }
  /// Returns that of a burst's last frame.
  std::optional<Duration> deadline() const { return deadline_of(burst_ - 1, 1); }
  /// Without a stated deadline, the frames of a burst are due in turn, the last as the next burst arrives. So
  /// many of them are computed `at_once`.
  std::optional<Duration> deadline_of(std::uint64_t frame, int at_once) const {
    if (deadline_ || !period_) return deadline_;
    const int round = static_cast<int>(frame % burst_) / at_once;
    return *period_ * std::min(burst_, (round + 1) * at_once);
  }

 private:
  std::optional<Duration> period_;
  std::optional<Duration> deadline_;
  int burst_;
  int noted_ = 0;
  std::vector<Time> arrivals_;
};

}  // namespace tactus::sched
