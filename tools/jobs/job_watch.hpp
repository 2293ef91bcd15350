// Waiting for a job's task graphs.
#pragma once

#include <functional>
#include <stop_token>
#include <vector>

#include "sched/scheduler.hpp"

namespace tactus::tools {

struct JobWatch {
  std::stop_token stop = {};  ///< makes the work throw sched::Cancelled
  /// Is called on the waiting thread, at least every 50 ms, with a share from 0 to 1 and the first of the
  /// devices at work. It may throw, which ends the work.
  std::function<void(double share, int device)> report = {};
};

/// Runs the graphs side by side, and returns when all have ended. The first failure ends the others, and is
/// thrown. Their progress is the job's between `from` and `to`.
void run_all(sched::Scheduler& scheduler, std::vector<sched::TaskGraph> graphs, const JobWatch& watch,
             double from = 0, double to = 1);

}  // namespace tactus::tools
