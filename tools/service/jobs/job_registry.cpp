#include "tools/service/jobs/job_registry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tools/service/jobs/durable_file.hpp"
#include "tools/service/jobs/job_queue.hpp"

namespace tactus::service {
namespace {

namespace fs = std::filesystem;
using Jobs = std::vector<std::shared_ptr<StoredJob>>;

/// Also takes the member that requests of all kinds may have.
std::string key_of(Fields& request) { return request.has("key") ? request.text("key") : ""; }

}  // namespace

class JobRegistry::Core {
  /// What exists while the folder is in use.
  struct OpenFolder {
    OpenFolder(const fs::path& folder, Quota& quota)
        : lock(lock_folder(folder)), arrays(folder / "arrays", quota) {}

    io::Descriptor lock;
    ArrayStore arrays;
  };

 public:
  Core(const Config& config, ProtocolCache& protocol_cache, sched::Scheduler& scheduler,
       const LiveState& live, const Log& log, TakeResult take_result, HasFailedDevice has_failed_device)
      : limits(config.limits),
        config_(config),
        protocol_cache_(protocol_cache),
        folder_(config.folder / "jobs"),
        scheduler_(scheduler),
        live_(live),
        log_(log),
        take_result_(std::move(take_result)),
        has_failed_device_(std::move(has_failed_device)),
        quota_(limits.storage_mib * io::kMebibyte) {}

  /// Null if there is no folder yet, and none is wanted.
  ArrayStore* open(bool makes_folder) {
    const std::lock_guard lock(opening_);
    if (queue_) return &open_->arrays;
    std::error_code ignored;
    if (!makes_folder && !fs::exists(folder_, ignored)) return nullptr;
    try {
      make_private_folder(folder_);
      if (!open_) open_.emplace(folder_, quota_);
      take_up_jobs();
    } catch (const std::exception& error) {
      refuse(Status::kUnavailable, "{}", error.what());
    }
    return &open_->arrays;
  }

  Jobs jobs() const {
    const std::lock_guard lock(mutex_);
    return jobs_;
  }

  std::shared_ptr<StoredJob> find(const std::string& id) {
    open(false);
    if (auto job = look_up(id)) return job;
    refuse(Status::kNotFound, "there is no such job; /api/v1/jobs lists them");
  }

  /// Without a `plan`, the request tells it.
  std::shared_ptr<StoredJob> submit(const std::string& text, std::unique_ptr<JobPlan> plan = {}) {
    Fields request(text);
    JobRecord record{.key = key_of(request)};
    ArrayStore& arrays = *open(true);
    const std::lock_guard one_at_a_time(submission_);
    const Jobs others = jobs();
    int unfinished = 0;
    for (const auto& other : others) {
      const JobRecord theirs = other->record();
      if (!record.key.empty() && theirs.key == record.key) return other;
      unfinished += theirs.has_ended() ? 0 : 1;
      record.sequence = std::max(record.sequence, theirs.sequence + 1);
    }
    if (unfinished >= limits.jobs)
      refuse(Status::kTooMany, "{} jobs are unfinished, which is the limit `jobs`; submit it later",
             unfinished);
    if (std::ssize(others) >= limits.stored_jobs)
      refuse(Status::kStorageFull, "{} jobs are stored, which is the limit `stored_jobs`; delete some",
             others.size());

    StoredJob::Files inputs{{StoredJob::kRequest, text}};
    const auto keep = [&](const std::string& name, const auto& make) { return inputs[name] = make(); };
    const auto named = [&](const std::string& id) { return look_up(id); };
    if (!plan) plan = plan_job(request, {limits, arrays, &live_, keep, named, config_, protocol_cache_});
    record.kind = request.text("kind");
    record.scan = plan->scan();
    record.submitted = utc_now();
    auto job =
        std::make_shared<StoredJob>(folder_ / random_id(), record, std::move(plan), inputs, quota_, log_);
    log_.info("job_accepted", {{"job", job->id()}, {"kind", record.kind}});
    queue_->add(job);
    const std::lock_guard lock(mutex_);
    jobs_.push_back(job);
    return job;
  }

  void cancel(StoredJob& job) {
    job.end(JobState::kCancelled);
    queue_->wake();
  }

  void remove(const std::shared_ptr<StoredJob>& job) {
    if (!job->record().has_ended()) refuse(Status::kConflict, "the job has not ended; cancel it first");
    job->remove();
    const std::lock_guard lock(mutex_);
    std::erase(jobs_, job);
  }

  const Limits limits;

 private:
  using JobsById = std::map<std::string, std::shared_ptr<StoredJob>>;

  std::shared_ptr<StoredJob> look_up(const std::string& id) const {
    const std::lock_guard lock(mutex_);
    for (const auto& job : jobs_) {
      if (job->id() == id) return job;
    }
    return nullptr;
  }

  /// Once only, and after the job that its request names. Null if there is none.
  std::shared_ptr<StoredJob> take_up(const std::string& id, JobsById& taken) {
    std::error_code ignored;
    if (!is_id(id) || !fs::exists(folder_ / id, ignored)) return nullptr;
    const auto replan = [&](const StoredJob& job) {
      Fields request(job.read_input(StoredJob::kRequest));
      key_of(request);
      const auto kept = [&](const std::string& name, const auto& /*make*/) { return job.read_input(name); };
      const auto named = [&](const std::string& other) { return take_up(other, taken); };
      return plan_job(request, {limits, open_->arrays, nullptr, kept, named, config_, protocol_cache_});
    };
    const auto [place, is_new] = taken.try_emplace(id);
    if (is_new) place->second = std::make_shared<StoredJob>(folder_ / id, replan, quota_, log_);
    return place->second;
  }

  void take_up_jobs() {
    remove_leftovers(folder_);
    JobsById taken;
    std::multimap<std::int64_t, std::shared_ptr<StoredJob>> by_sequence;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      if (const auto job = take_up(entry.path().filename(), taken))
        by_sequence.emplace(job->record().sequence, job);
    }
    queue_.emplace(
        scheduler_, [this] { open_->arrays.sweep(); }, take_result_, has_failed_device_);
    const std::lock_guard lock(mutex_);
    for (const auto& [sequence, job] : by_sequence) {
      jobs_.push_back(job);
      queue_->add(job);
    }
  }

  const Config& config_;
  ProtocolCache& protocol_cache_;
  const fs::path folder_;
  sched::Scheduler& scheduler_;
  const LiveState& live_;
  const Log& log_;
  const TakeResult take_result_;
  const HasFailedDevice has_failed_device_;
  Quota quota_;

  std::mutex opening_;
  std::optional<OpenFolder> open_;
  std::mutex submission_;
  mutable std::mutex mutex_;
  Jobs jobs_;
  std::optional<JobQueue> queue_;  // the last member, so that its threads end first
};

JobRegistry::JobRegistry(const Config& config, ProtocolCache& protocol_cache, sched::Scheduler& scheduler,
                         LiveState& live, const Log& log, TakeResult take_result,
                         HasFailedDevice has_failed_device)
    : core_(std::make_unique<Core>(config, protocol_cache, scheduler, live, log, std::move(take_result),
                                   std::move(has_failed_device))) {
  try {
    core_->open(false);
  } catch (const ApiError& error) {
    log.warning("jobs_unavailable", {{"error", error.what()}});
  }
}

JobRegistry::~JobRegistry() = default;

std::map<std::string, int> JobRegistry::counts() const {
  std::map<std::string, int> counts;
  for (const char* state : kJobStateNames) counts[state] = 0;
  for (const auto& job : core_->jobs()) ++counts[name_of(job->record().state)];
  return counts;
}

void JobRegistry::fail_suspects(int device, const std::string& cause) {
  for (const auto& job : core_->jobs()) {
    const JobRecord record = job->record();
    if (record.state == JobState::kRunning && record.runs_user_code() &&
        record.device.value_or(device) == device)
      job->end(JobState::kFailed, cause);
  }
}

std::string JobRegistry::add_array(std::uint64_t size_bytes,
                                   const std::function<void(std::span<char>)>& read) {
  if (size_bytes == 0) throw UsageError("the array is empty; send its bytes as the body");
  if (size_bytes > core_->limits.upload_mib * io::kMebibyte) {
    refuse(Status::kTooLarge, "the array has {} bytes, and the limit `upload_mib` is {} MiB", size_bytes,
           core_->limits.upload_mib);
  }
  return core_->open(true)->add(size_bytes, read);
}

void JobRegistry::remove_array(const std::string& id) {
  ArrayStore* arrays = core_->open(false);
  if (arrays == nullptr || !arrays->discard(id)) refuse(Status::kNotFound, "there is no such array");
}

std::string JobRegistry::submit(const std::string& request) { return core_->submit(request)->describe(); }

std::string JobRegistry::submit(const std::string& request, std::unique_ptr<JobPlan> plan) {
  return core_->submit(request, std::move(plan))->id();
}

std::string JobRegistry::list() {
  core_->open(false);
  std::vector<std::string> descriptions;
  for (const auto& job : core_->jobs()) descriptions.push_back(job->describe());
  return fmt::format("[{}]", fmt::join(descriptions, ","));
}

std::string JobRegistry::list_recent(std::size_t most_ended) const {
  Jobs jobs = core_->jobs();
  std::reverse(jobs.begin(), jobs.end());
  std::vector<std::string> descriptions;
  std::size_t ended = 0;
  for (const auto& job : jobs) {
    if (!job->record().has_ended() || ended++ < most_ended) descriptions.push_back(job->describe());
  }
  return fmt::format("[{}]", fmt::join(descriptions, ","));
}

std::string JobRegistry::describe(const std::string& id) { return core_->find(id)->describe(); }

std::string JobRegistry::cancel(const std::string& id) {
  const std::shared_ptr<StoredJob> job = core_->find(id);
  core_->cancel(*job);
  return job->describe();
}

std::string JobRegistry::result(const std::string& id) { return core_->find(id)->result(); }

std::string JobRegistry::picture(const std::string& id) { return core_->find(id)->picture(); }

LongBytes JobRegistry::file(const std::string& id, const std::string& name) {
  return core_->find(id)->file(name);
}

void JobRegistry::remove(const std::string& id) { core_->remove(core_->find(id)); }

}  // namespace tactus::service
