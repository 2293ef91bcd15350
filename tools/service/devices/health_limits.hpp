#pragma once

#include <chrono>
#include <optional>

#include "sched/time.hpp"

namespace tactus::service {

struct HealthLimits {
  std::optional<sched::Duration> device_stall = {};  ///< see DeviceProbe
  /// A scan that is held up for so long while no device works makes the service unhealthy. It is longer than
  /// the longest `delay_ms`.
  sched::Duration scan_stall = std::chrono::seconds(12);
  /// Such a scan is given up after this long.
  sched::Duration scan_loss = std::chrono::seconds(45);
  /// Scans and jobs get this long to end by themselves when the service stops.
  sched::Duration stopping = std::chrono::seconds(12);
};

}  // namespace tactus::service
