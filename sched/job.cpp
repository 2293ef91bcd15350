#include "sched/job.hpp"

#include "sched/runtime/device_executor.hpp"

namespace tactus::sched {

JobStatus Job::status() const { return executor_->status(*run_); }

JobStatus Job::wait() const {
  executor_->await_end(*run_, std::nullopt);
  return status();
}

bool Job::wait_for(Duration patience) const { return executor_->await_end(*run_, patience); }

void Job::get() const {
  executor_->await_end(*run_, std::nullopt);
  if (run_->error) std::rethrow_exception(run_->error);
}

void Job::cancel() const { executor_->cancel(*run_); }

}  // namespace tactus::sched
