// How a kind's code sees a job, whether a command or the service runs it: a request becomes a plan, which
// runs in a context and publishes its output there.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <variant>
#include <vector>

#include "kernels/math/volume.hpp"
#include "tools/jobs/job_watch.hpp"
#include "tools/service/config.hpp"
#include "tools/service/http/json_input.hpp"
#include "tools/service/long_bytes.hpp"

namespace tactus::service {
class ArrayStore;
class ProtocolCache;
class StoredJob;
}  // namespace tactus::service

namespace tactus::tools {

using service::Fields;
using service::Json;

struct OutputVolume {
  std::shared_ptr<const Volume> volume;
  std::string units = {};
};

struct JobOutput {
  std::string json = {};                    ///< empty while there is only a picture of the work so far
  std::function<std::string()> draw = {};   ///< makes a PNG, on any thread; called only when one is wanted
  std::optional<std::uint64_t> frame = {};  ///< the live scan's frame that it belongs to
  std::map<std::string, service::LongBytes> files = {};  ///< by their names in the job's folder
  std::map<std::string, OutputVolume> volumes = {};      ///< the service stores each as NAME.mha
};

/// What a job can do while it runs.
class JobContext {
 public:
  JobContext(sched::Scheduler& scheduler, std::stop_token stop)
      : scheduler_(scheduler), stop_(std::move(stop)) {}
  virtual ~JobContext() = default;

  sched::Scheduler& scheduler() const { return scheduler_; }
  const std::stop_token& stop() const { return stop_; }
  /// Throws sched::Cancelled if the job is to stop.
  void check_stop() const;

  /// Lets work that submits its own graphs stop with the job, and make its progress from `from` to `to`.
  JobWatch watch(double from = 0, double to = 1);
  /// Waits for the graph, and throws what it throws.
  void run(sched::TaskGraph graph, double from = 0, double to = 1);
  /// Does work that cannot give way at the scheduler's gate, such as reading. The service does it quietly.
  virtual void run_on_host(const std::function<void()>& work) { work(); }

  virtual void note_progress(double share, std::optional<int> device) = 0;
  /// Claims room for files beyond JobPlan::file_bytes. Throws if the service's quota has none.
  virtual void reserve_storage(std::uint64_t /*bytes*/) {}
  /// Clients see the output at once. The last one is kept, however the job ends.
  virtual void publish(JobOutput output) = 0;
  /// Returns the service's record of the job, or null in a command.
  virtual const service::StoredJob* stored_job() const { return nullptr; }

 private:
  sched::Scheduler& scheduler_;
  std::stop_token stop_;
};

/// A checked request. It is small, since its arrays are read only when it runs.
struct JobPlan {
  std::function<void(JobContext&)> run;      ///< publishes at least one output, or throws
  std::uint64_t file_bytes = 0;              ///< count against the service's quota from the submission on
  std::optional<service::ScanId> scan = {};  ///< the live scan that gives its input
  bool follows = false;                      ///< whether it runs for as long as that scan
  bool holds_up_scan = false;                ///< whether that scan waits for it, so that it cannot queue
};

/// The service's limits on a job. A command has only those of the file readers.
struct JobLimits {
  static JobLimits of(const service::Limits& limits);

  int detector_matrix = io::kMaxDetectorMatrix;
  std::uint64_t view_bytes = UINT64_MAX;
  std::uint64_t voxels = UINT64_MAX;
};

/// A piece of an array, as a command has read it from its files.
using ArrayPiece = std::variant<std::vector<std::uint8_t>, std::vector<std::uint16_t>, std::vector<float>>;

inline std::span<const std::byte> bytes_of(const ArrayPiece& piece) {
  return std::visit([](const auto& elements) { return std::as_bytes(std::span(elements)); }, piece);
}

/// What a request can refer to. The service reads a request at its submission, and again after each restart.
struct JobSources {
  std::span<ArrayPiece> pieces = {};  ///< a command's own arrays, whose ids are their indices

  // The others are the service's.
  JobLimits limits = {};
  service::ArrayStore* uploads = nullptr;
  const service::Config* config = nullptr;
  service::ProtocolCache* protocol_cache = nullptr;
  const service::LiveState* live = nullptr;  ///< null after a restart, which no scan outlasts
  /// Stores what `make` returns among the job's inputs, and returns the same after a restart.
  std::function<std::string(const std::string& name, const std::function<std::string()>& make)> keep = {};
  /// Returns another job, or null if there is none.
  std::function<std::shared_ptr<const service::StoredJob>(const std::string& id)> job = {};
};

/// Hands the request to the kind that it names. Throws UsageError or ApiError.
JobPlan plan_job(Fields& request, const JobSources& sources);

}  // namespace tactus::tools
