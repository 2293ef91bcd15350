#include "tools/service/jobs/job_run.hpp"

#include <condition_variable>

namespace tactus::service {
namespace {

using namespace std::chrono_literals;

class Run final : public JobContext {
 public:
  Run(StoredJob& job, sched::Scheduler& scheduler)
      : job_(job), scheduler_(scheduler), stop_(job.stop().get_token()) {}

  // Each graph gets a thread of the scheduler's, whose OpenMP team ends with it.
  void run(sched::TaskGraph graph, double from, double to) override {
    rest({});
    const sched::Job submitted = scheduler_.submit(std::move(graph));
    const std::stop_callback cancel(stop_, [&] { submitted.cancel(); });
    for (bool has_ended = false; !has_ended;) {
      has_ended = submitted.wait_for(50ms);
      const sched::JobStatus status = submitted.status();
      job_.note_progress(from + (to - from) * status.progress, status.device);
    }
    submitted.get();
  }

  void rest(std::chrono::nanoseconds time) override {
    if (time.count() > 0) {
      std::unique_lock lock(mutex_);
      stopped_.wait_for(lock, stop_, time, [] { return false; });
    }
    if (stop_.stop_requested()) throw sched::Cancelled();
  }

  sched::Scheduler& scheduler() override { return scheduler_; }
  std::stop_token stop() const override { return stop_; }
  void note_progress(double share, std::optional<int> device) override { job_.note_progress(share, device); }
  void reserve_storage(std::uint64_t bytes) override { job_.reserve_storage(bytes); }

  std::string read_kept(const std::string& name) const override { return job_.read_input(name); }

  void publish(Outcome outcome) override {
    constexpr auto kMostLostInCrash = 5s;
    const bool is_all_in_json = !outcome.json.empty() && outcome.files.empty();
    job_.publish(std::move(outcome));
    if (!is_all_in_json || sched::Clock::now() < next_checkpoint_) return;
    job_.store_outcome(false);
    next_checkpoint_ = sched::Clock::now() + kMostLostInCrash;
  }

  bool has_result() const override { return job_.has_result(); }

 private:
  StoredJob& job_;
  sched::Scheduler& scheduler_;
  std::stop_token stop_;
  std::mutex mutex_;
  std::condition_variable_any stopped_;
  sched::Time next_checkpoint_{};
};

}  // namespace

void run_job(StoredJob& job, sched::Scheduler& scheduler, const TakeResult& take_result,
             const HasFailedDevice& has_failed_device) {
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
    Run run(job, scheduler);
    if (job.begin()) plan->run(run);
  });
  if (state == JobState::kFailed && !job.record().runs_user_code() && !job.record().scan &&
      has_failed_device())
    return;
  attempt([&] { job.store_outcome(true); });
  if (take_result && state == JobState::kDone && !job.record().has_ended()) take_result(job);
  job.end(state, cause);
}

}  // namespace tactus::service
