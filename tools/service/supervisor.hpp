#pragma once

#include "sched/options.hpp"
#include "tools/service/config.hpp"
#include "tools/service/devices/health_limits.hpp"

namespace tactus::service {

/// Runs the service as this process, and tells systemd how it is. It ends on a signal whatever is stuck, and
/// starts the program anew if the service is damaged. Call it before any thread is started. Returns the exit
/// status, and throws what makes the start fail.
int supervise(const Config& config, const sched::SchedulerOptions& scheduling = {},
              const HealthLimits& limits = {});

}  // namespace tactus::service
