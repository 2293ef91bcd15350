// A stored job's run, on the thread that the queue has started for it.
#include "tools/service/jobs/job_queue.hpp"
#include "tools/service/jobs/quietly.hpp"

namespace tactus::service {
namespace {

class StoredJobContext final : public JobContext {
 public:
  StoredJobContext(StoredJob& job, sched::Scheduler& scheduler)
      : JobContext(scheduler, job.stop().get_token()), job_(job) {}

  void run_on_host(const std::function<void()>& work) override { quietly(work); }
  void note_progress(double share, std::optional<int> device) override { job_.note_progress(share, device); }
  void reserve_storage(std::uint64_t bytes) override { job_.reserve_storage(bytes); }
  const StoredJob* stored_job() const override { return &job_; }

  void publish(JobOutput output) override {
    constexpr std::chrono::seconds kMostLostInCrash{5};
    const bool is_all_in_json = !output.json.empty() && output.files.empty() && output.volumes.empty();
    job_.publish(std::move(output));
    if (!is_all_in_json || sched::Clock::now() < next_checkpoint_) return;
    job_.store_output(false);
    next_checkpoint_ = sched::Clock::now() + kMostLostInCrash;
  }

 private:
  StoredJob& job_;
  sched::Time next_checkpoint_{};
};

}  // namespace

void JobQueue::run(StoredJob& job) {
  JobState state = JobState::kDone;
  std::string cause;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const sched::Cancelled&) {
      state = JobState::kWaiting;
    } catch (const std::exception& error) {
      state = JobState::kFailed;
      if (cause.empty()) cause = error.what();
    }
  };
  attempt([&] {
    const std::shared_ptr<const JobPlan> plan = job.plan();
    StoredJobContext context(job, scheduler_);
    if (job.begin()) plan->run(context);
  });
  if (state == JobState::kFailed && !job.kind().runs_user_code && !job.record().scan && has_failed_device_())
    return;
  attempt([&] { job.store_output(true); });
  if (take_result_ && state == JobState::kDone && !job.record().has_ended()) take_result_(job);
  job.end(state, cause);
}

}  // namespace tactus::service
