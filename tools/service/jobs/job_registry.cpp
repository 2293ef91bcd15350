#include "tools/service/jobs/job_registry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tools/service/jobs/durable_file.hpp"

namespace tactus::service {
namespace {

namespace fs = std::filesystem;

/// Reads the member that requests of all kinds may have.
std::string key_of(Fields& request) { return request.has("key") ? request.text("key") : ""; }

}  // namespace

JobRegistry::JobRegistry(const Config& config, ProtocolCache& protocol_cache, sched::Scheduler& scheduler,
                         LiveState& live, const Log& log, TakeResult take_result,
                         HasFailedDevice has_failed_device)
    : config_(config),
      protocol_cache_(protocol_cache),
      scheduler_(scheduler),
      live_(live),
      log_(log),
      take_result_(std::move(take_result)),
      has_failed_device_(std::move(has_failed_device)) {
  try {
    open(false);
  } catch (const ApiError& error) {
    log.warning("jobs_unavailable", {{"error", error.what()}});
  }
}

bool JobRegistry::open(bool makes_folder) {
  const std::lock_guard lock(opening_);
  if (queue_) return true;
  std::error_code ignored;
  if (!makes_folder && !fs::exists(folder_, ignored)) return false;
  try {
    make_private_folder(folder_);
    if (!folder_lock_) folder_lock_.emplace(lock_folder(folder_));
    if (!arrays_) arrays_.emplace(folder_ / "arrays", quota_);
    take_up_jobs();
  } catch (const std::exception& error) {
    refuse(Status::kUnavailable, "{}", error.what());
  }
  return true;
}

void JobRegistry::take_up_jobs() {
  remove_leftovers(folder_);
  JobsById taken;
  std::multimap<std::int64_t, std::shared_ptr<StoredJob>> by_sequence;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (const auto job = take_up(entry.path().filename(), taken))
      by_sequence.emplace(job->record().sequence, job);
  }
  queue_.emplace(
      scheduler_, [this] { arrays_->sweep(); }, take_result_, has_failed_device_);
  const std::lock_guard lock(mutex_);
  for (const auto& [sequence, job] : by_sequence) {
    jobs_.push_back(job);
    queue_->add(job);
  }
}

std::shared_ptr<StoredJob> JobRegistry::take_up(const std::string& id, JobsById& taken) {
  std::error_code ignored;
  if (!is_id(id) || !fs::exists(folder_ / id, ignored)) return nullptr;
  const auto replan = [&](const StoredJob& job) {
    Fields request(job.read_input(StoredJob::kRequest));
    key_of(request);
    tools::JobSources stored = sources();
    stored.keep = [&](const std::string& name, const auto& /*make*/) { return job.read_input(name); };
    stored.job = [&](const std::string& other) { return take_up(other, taken); };
    return plan_job(request, stored);
  };
  const auto [place, is_new] = taken.try_emplace(id);
  if (is_new) place->second = std::make_shared<StoredJob>(folder_ / id, replan, quota_, log_);
  return place->second;
}

std::shared_ptr<StoredJob> JobRegistry::add(const std::string& text, std::optional<JobPlan> plan) {
  Fields request(text);
  JobRecord record{.key = key_of(request)};
  open(true);
  const std::lock_guard one_at_a_time(submission_);
  const Jobs others = jobs();
  int unfinished = 0;
  for (const auto& other : others) {
    const JobRecord theirs = other->record();
    if (!record.key.empty() && theirs.key == record.key) return other;
    unfinished += theirs.has_ended() ? 0 : 1;
    record.sequence = std::max(record.sequence, theirs.sequence + 1);
  }
  if (unfinished >= config_.limits.jobs)
    refuse(Status::kTooMany, "{} jobs are unfinished, which is the limit `jobs`; submit it later",
           unfinished);
  if (std::ssize(others) >= config_.limits.stored_jobs)
    refuse(Status::kStorageFull, "{} jobs are stored, which is the limit `stored_jobs`; delete some",
           others.size());

  StoredJob::Files inputs{{StoredJob::kRequest, text}};
  tools::JobSources current = sources();
  current.live = &live_;
  current.keep = [&](const std::string& name, const auto& make) { return inputs[name] = make(); };
  current.job = [&](const std::string& id) { return look_up(id); };
  if (!plan) plan = plan_job(request, current);
  record.kind = request.text("kind");
  record.scan = plan->scan;
  record.submitted = utc_now();
  auto job =
      std::make_shared<StoredJob>(folder_ / random_id(), record, std::move(*plan), inputs, quota_, log_);
  log_.info("job_accepted", {{"job", job->id()}, {"kind", record.kind}});
  queue_->add(job);
  const std::lock_guard lock(mutex_);
  jobs_.push_back(job);
  return job;
}

tools::JobSources JobRegistry::sources() {
  return {.limits = tools::JobLimits::of(config_.limits),
          .uploads = &*arrays_,
          .config = &config_,
          .protocol_cache = &protocol_cache_};
}

JobRegistry::Jobs JobRegistry::jobs() const {
  const std::lock_guard lock(mutex_);
  return jobs_;
}

std::shared_ptr<StoredJob> JobRegistry::look_up(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(jobs_, id, &StoredJob::id);
  return found != jobs_.end() ? *found : nullptr;
}

std::shared_ptr<StoredJob> JobRegistry::find(const std::string& id) {
  open(false);
  if (auto job = look_up(id)) return job;
  refuse(Status::kNotFound, "there is no such job; /api/v1/jobs lists them");
}

std::map<std::string, int> JobRegistry::counts() const {
  std::map<std::string, int> counts;
  for (const char* state : kJobStateNames) counts[state] = 0;
  for (const auto& job : jobs()) ++counts[name_of(job->record().state)];
  return counts;
}

void JobRegistry::fail_suspects(int device, const std::string& cause) {
  for (const auto& job : jobs()) {
    const JobRecord record = job->record();
    if (record.state == JobState::kRunning && job->kind().runs_user_code &&
        record.device.value_or(device) == device)
      job->end(JobState::kFailed, cause);
  }
}

std::string JobRegistry::add_array(std::uint64_t size_bytes, const ArrayStore::Source& read) {
  if (size_bytes == 0) throw UsageError("the array is empty; send its bytes as the body");
  if (size_bytes > config_.limits.upload_mib * io::kMebibyte) {
    refuse(Status::kTooLarge, "the array has {} bytes, and the limit `upload_mib` is {} MiB", size_bytes,
           config_.limits.upload_mib);
  }
  open(true);
  return arrays_->add(size_bytes, read);
}

void JobRegistry::remove_array(const std::string& id) {
  if (!open(false) || !arrays_->discard(id)) refuse(Status::kNotFound, "there is no such array");
}

std::string JobRegistry::list() {
  open(false);
  std::vector<std::string> descriptions;
  for (const auto& job : jobs()) descriptions.push_back(job->describe());
  return fmt::format("[{}]", fmt::join(descriptions, ","));
}

std::string JobRegistry::list_recent(std::size_t most_ended) const {
  Jobs newest_first = jobs();
  std::ranges::reverse(newest_first);
  std::vector<std::string> descriptions;
  for (std::size_t ended = 0; const auto& job : newest_first) {
    if (!job->record().has_ended() || ended++ < most_ended) descriptions.push_back(job->describe());
  }
  return fmt::format("[{}]", fmt::join(descriptions, ","));
}

std::string JobRegistry::cancel(const std::string& id) {
  const std::shared_ptr<StoredJob> job = find(id);
  job->end(JobState::kCancelled);
  queue_->wake();
  return job->describe();
}

void JobRegistry::remove(const std::string& id) {
  const std::shared_ptr<StoredJob> job = find(id);
  if (!job->record().has_ended()) refuse(Status::kConflict, "the job has not ended; cancel it first");
  job->remove();
  const std::lock_guard lock(mutex_);
  std::erase(jobs_, job);
}

}  // namespace tactus::service
