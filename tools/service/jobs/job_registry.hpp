#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "io/system/descriptor.hpp"
#include "tools/service/jobs/array_store.hpp"
#include "tools/service/jobs/job_queue.hpp"

namespace tactus::service {

/// The service's background jobs and the arrays that they read, kept in its folder's jobs/. Any thread may
/// use it. Requests and descriptions are the JSON of docs/api.md; refusals are ApiErrors and UsageErrors.
class JobRegistry {
 public:
  /// Takes up the stored jobs. If their folder cannot be used, that is logged, and tried again at each
  /// request. Destruction stops the running jobs, which run again after a restart.
  JobRegistry(
      const Config& config, ProtocolCache& protocol_cache, sched::Scheduler& scheduler, LiveState& live,
      const Log& log, TakeResult take_result = {}, HasFailedDevice has_failed_device = [] { return false; });

  /// Counts the jobs in each state. It never waits for the disk.
  std::map<std::string, int> counts() const;

  /// Fails the running jobs that may have made a device fail, so that they do not do it again after the
  /// restart.
  void fail_suspects(int device, const std::string& cause);

  /// Returns the array's id.
  std::string add_array(std::uint64_t size_bytes, const ArrayStore::Source& read);
  void remove_array(const std::string& id);

  /// Returns the job's description, once it is safe on disk.
  std::string submit(const std::string& request) { return add(request, std::nullopt)->describe(); }
  /// Takes a job of the service's own making, whose `request` is read only after a restart. Returns the id.
  std::string submit(const std::string& request, JobPlan plan) { return add(request, std::move(plan))->id(); }
  /// Lists the oldest first.
  std::string list();
  /// Lists the unfinished jobs and the latest others, newest first. It never waits for the disk.
  std::string list_recent(std::size_t most_ended) const;
  std::string describe(const std::string& id) { return find(id)->describe(); }
  /// Returns the description. A job that has ended stays as it is.
  std::string cancel(const std::string& id);
  std::string result(const std::string& id) { return find(id)->result(); }
  std::string picture(const std::string& id) { return find(id)->picture(); }
  LongBytes file(const std::string& id, const std::string& name) { return find(id)->file(name); }
  void remove(const std::string& id);

 private:
  using Jobs = std::vector<std::shared_ptr<StoredJob>>;
  using JobsById = std::map<std::string, std::shared_ptr<StoredJob>>;

  /// Returns false if there is no folder yet, and none is wanted.
  bool open(bool makes_folder);
  void take_up_jobs();
  /// Takes a stored job up once only, and after the job that its request names. Returns null for none.
  std::shared_ptr<StoredJob> take_up(const std::string& id, JobsById& taken);
  std::shared_ptr<StoredJob> add(const std::string& text, std::optional<JobPlan> plan);
  tools::JobSources sources();
  Jobs jobs() const;
  std::shared_ptr<StoredJob> look_up(const std::string& id) const;
  std::shared_ptr<StoredJob> find(const std::string& id);

  const Config& config_;
  ProtocolCache& protocol_cache_;
  sched::Scheduler& scheduler_;
  const LiveState& live_;
  const Log& log_;
  const TakeResult take_result_;
  const HasFailedDevice has_failed_device_;
  const std::filesystem::path folder_ = config_.folder / "jobs";
  Quota quota_{config_.limits.storage_mib * io::kMebibyte};

  std::mutex opening_;
  std::optional<io::Descriptor> folder_lock_;
  std::optional<ArrayStore> arrays_;
  std::mutex submission_;
  mutable std::mutex mutex_;
  Jobs jobs_;
  std::optional<JobQueue> queue_;  // the last member, so that its threads end first
};

}  // namespace tactus::service
