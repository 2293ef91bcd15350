// What a kind of job is made of. A new one adds a reader to the table in job_kind.cpp.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "sched/scheduler.hpp"
#include "tools/service/config.hpp"
#include "tools/service/http/json_input.hpp"
#include "tools/service/jobs/array_store.hpp"
#include "tools/service/live_state.hpp"
#include "tools/service/long_bytes.hpp"

namespace tactus::service {

struct Outcome {
  std::string json;                    ///< empty while there is only a picture of the work so far
  std::function<std::string()> draw;   ///< makes a PNG, on any thread; called only when one is wanted
  std::optional<std::uint64_t> frame;  ///< of the live scan that it comes from
  std::map<std::string, LongBytes> files = {};  ///< by their names in the job's folder
};

/// What a job can do while it runs. Once it is to stop, `run` and `rest` throw sched::Cancelled.
class JobContext {
 public:
  virtual ~JobContext() = default;

  /// Waits for the graph, and throws what it throws. Its progress is the job's between `from` and `to`.
  virtual void run(sched::TaskGraph graph, double from, double to) = 0;
  virtual void rest(std::chrono::nanoseconds time) = 0;

  // For work that submits its graphs by itself.
  virtual sched::Scheduler& scheduler() = 0;
  virtual std::stop_token stop() const = 0;
  virtual void note_progress(double share, std::optional<int> device) = 0;

  /// For files beyond JobPlan::file_bytes. Throws if the quota has no room for them.
  virtual void reserve_storage(std::uint64_t bytes) = 0;
  /// What JobSources::keep has kept.
  virtual std::string read_kept(const std::string& name) const = 0;
  /// Clients see it at once. The last one is stored, however the job ends.
  virtual void publish(Outcome outcome) = 0;
  /// Also from before a restart.
  virtual bool has_result() const = 0;
};

/// A checked request. It is small, since its inputs stay on disk until it runs.
class JobPlan {
 public:
  virtual ~JobPlan() = default;

  /// The live scan that it takes its input from.
  virtual std::optional<ScanId> scan() const = 0;
  /// Whether it runs for as long as that scan.
  virtual bool follows() const = 0;
  /// Whether that scan waits for it, so that it cannot wait for its turn.
  virtual bool holds_up_scan() const { return false; }
  /// Of its outcome's files. They count against the quota from its submission on.
  virtual std::uint64_t file_bytes() const { return 0; }
  /// Publishes at least one outcome, or throws.
  virtual void run(JobContext& context) const = 0;
};

class ProtocolCache;
class StoredJob;

/// What a request can refer to. It is read when it is submitted, and again after each restart.
struct JobSources {
  const Limits& limits;
  ArrayStore& arrays;
  const LiveState* live;  ///< null after a restart, which no scan outlasts
  /// For input that passes: stores what `make` returns with the job, and gives the same after a restart.
  std::function<std::string(const std::string& name, const std::function<std::string()>& make)> keep;
  /// Null if there is no such job.
  std::function<std::shared_ptr<const StoredJob>(const std::string& id)> job;
  const Config& config;
  ProtocolCache& protocol_cache;
};

/// What the readers of files call bad input is, in a request, the client's mistake.
template <class Read>
auto as_usage(const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

/// Throws UsageError or ApiError.
std::unique_ptr<JobPlan> plan_job(Fields& request, const JobSources& sources);

}  // namespace tactus::service
