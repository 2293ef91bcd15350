#pragma once

#include <functional>

#include "recon/registration/registration.hpp"
#include "sched/task_graph.hpp"

namespace tactus::protocols {

/// A registration as background work for any device. `take_result` is called on the job's thread. Throws
/// Error if the problem's sizes disagree; other faults make the job fail.
sched::TaskGraph registration_job(registration::Problem problem, const registration::Options& options,
                                  std::function<void(registration::Result)> take_result);

}  // namespace tactus::protocols
