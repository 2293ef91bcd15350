#pragma once

#include "sched/scheduler.hpp"
#include "tools/service/jobs/stored_job.hpp"

namespace tactus::service {

/// Takes a waiting job to its end, or back to waiting if it is stopped without being cancelled. One that
/// fails along with a device, but cannot be the cause, is left as by a crash.
void run_job(StoredJob& job, sched::Scheduler& scheduler, const TakeResult& take_result,
             const HasFailedDevice& has_failed_device);

}  // namespace tactus::service
