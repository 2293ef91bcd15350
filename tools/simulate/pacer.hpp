#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "protocols/scan/live_scan.hpp"

namespace tactus::tools {

/// Plays the part of a scanner, which has one image each period.
class Pacer {
 public:
  explicit Pacer(std::function<void(sched::Time)> sleep_until) : sleep_until_(std::move(sleep_until)) {}

  /// Returns when the next frame of a warm scan is due. Darks and flats are due at once.
  void await_frame(protocols::LiveScan& scan) {
    if (!io::gives_image(scan.next_frame())) return;
    const std::optional<sched::Duration> period = scan.pace().period();
    if (!period) throw UsageError("the input does not say how fast its frames came; add --set period_ms=N");
    due_ = due_ ? *due_ + *period : sched::Clock::now();
    sleep_until_(*due_);
    // A scanner that has been held up does not catch up in a burst.
    due_ = std::max(*due_, sched::Clock::now() - *period / 2);
  }

 private:
  std::function<void(sched::Time)> sleep_until_;
  std::optional<sched::Time> due_;
};

}  // namespace tactus::tools
