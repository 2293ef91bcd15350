#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <utility>

#include "io/limits.hpp"
#include "sched/time.hpp"

namespace tactus::service {

/// Judges a disk's free space by the use of the last minute. A burst counts by its size and not by its speed,
/// and steady use is noticed within the first sixteenth of the time that is left.
class SpaceForecast {
 public:
  void add(sched::Time time, std::uint64_t free_bytes, std::uint64_t capacity_bytes) {
    constexpr std::uint64_t kWarningMinutes = 15;
    samples_.emplace_back(time, free_bytes);
    while (time - samples_.front().first > std::chrono::minutes(1)) samples_.pop_front();
    used_bytes_ = std::ranges::max(samples_, {}, &Sample::second).second - free_bytes;
    const std::uint64_t reserve_bytes = std::min<std::uint64_t>(1024 * io::kMebibyte, capacity_bytes / 10);
    const std::uint64_t needed_bytes = std::max(reserve_bytes, kWarningMinutes * used_bytes_);
    // The margin keeps space that hovers at the bound from raising one alarm after another.
    is_low_ = free_bytes < (is_low_ ? needed_bytes + needed_bytes / 2 : needed_bytes);
  }

  bool is_low() const { return is_low_; }
  /// Tells how much the last minute has taken.
  std::uint64_t used_bytes() const { return used_bytes_; }

 private:
  using Sample = std::pair<sched::Time, std::uint64_t>;

  std::deque<Sample> samples_;
  std::uint64_t used_bytes_ = 0;
  bool is_low_ = false;
};

}  // namespace tactus::service
