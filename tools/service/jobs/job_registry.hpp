#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "sched/scheduler.hpp"
#include "tools/service/config.hpp"
#include "tools/service/live_state.hpp"
#include "tools/service/log.hpp"
#include "tools/service/long_bytes.hpp"

namespace tactus::service {

class JobPlan;
class ProtocolCache;
class StoredJob;

/// The service's background jobs and the arrays that they read, kept in its folder's jobs/. For any thread.
/// Requests and descriptions are the JSON of docs/api.md; refusals are ApiErrors and UsageErrors.
class JobRegistry {
 public:
  /// Takes up the stored jobs. If their folder cannot be used, that is logged, and tried again at each
  /// request. `take_result` is a TakeResult, and `has_failed_device` a HasFailedDevice.
  JobRegistry(
      const Config& config, ProtocolCache& protocol_cache, sched::Scheduler& scheduler, LiveState& live,
      const Log& log, std::function<void(const StoredJob&)> take_result = {},
      std::function<bool()> has_failed_device = [] { return false; });
  /// Stops the running jobs, which run again after a restart.
  ~JobRegistry();

  /// Of the jobs in each state. It never waits for the disk.
  std::map<std::string, int> counts() const;

  /// Fails the running jobs that may have made a device fail, so that they do not do it again after the
  /// restart.
  void fail_suspects(int device, const std::string& cause);

  /// Returns the array's id. `read` fills all of its argument, or throws.
  std::string add_array(std::uint64_t size_bytes, const std::function<void(std::span<char>)>& read);
  void remove_array(const std::string& id);

  /// Returns the job's description, once it is safe on disk.
  std::string submit(const std::string& request);
  /// Of the service's own making: `request` is read only after a restart. Returns the id.
  std::string submit(const std::string& request, std::unique_ptr<JobPlan> plan);
  /// Oldest first.
  std::string list();
  /// The unfinished ones and the latest others, newest first. It never waits for the disk.
  std::string list_recent(std::size_t most_ended) const;
  std::string describe(const std::string& id);
  /// Returns the description. A job that has ended stays as it is.
  std::string cancel(const std::string& id);
  std::string result(const std::string& id);
  std::string picture(const std::string& id);
  LongBytes file(const std::string& id, const std::string& name);
  void remove(const std::string& id);

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace tactus::service
