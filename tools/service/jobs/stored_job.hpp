#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "tools/jobs/job_kind.hpp"
#include "tools/service/jobs/job_record.hpp"
#include "tools/service/jobs/quota.hpp"
#include "tools/service/log.hpp"

namespace tactus::service {

using tools::JobContext;
using tools::JobOutput;
using tools::JobPlan;

/// A job and its folder, which holds job.json, inputs/ until it ends, and result.json, picture.png and its
/// output's files. Any thread may use it, and its record can be read while the disk is busy.
class StoredJob {
 public:
  using Files = std::map<std::string, std::string>;
  static constexpr const char* kRequest = "request.json";  ///< one of its inputs

  /// Makes the folder, whole or not at all.
  StoredJob(std::filesystem::path folder, JobRecord record, JobPlan plan, const Files& inputs, Quota& quota,
            const Log& log);
  /// Takes up a folder. If that is damaged, the job has failed and the folder stays as it is.
  StoredJob(std::filesystem::path folder, const std::function<JobPlan(const StoredJob&)>& replan,
            Quota& quota, const Log& log);

  const std::string& id() const { return id_; }
  const std::filesystem::path& folder() const { return folder_; }
  JobRecord record() const;
  const tools::JobKind& kind() const { return tools::job_kind(record().kind); }
  std::string describe() const;
  /// Returns null once the job has ended.
  std::shared_ptr<const JobPlan> plan() const;
  std::stop_source stop() const { return stop_; }
  std::string read_input(const std::string& name) const;
  /// Returns the MRD header that its request has given, if any. It is there only until the job ends.
  std::string study_header() const;

  bool has_result() const;
  // These throw ApiError if there is none.
  std::string result() const;
  std::string picture() const;
  /// The bytes outlast the job's removal.
  LongBytes file(const std::string& name) const;

  /// Returns false if the job has been cancelled.
  bool begin();
  void note_progress(double share, std::optional<int> device);
  void reserve_storage(std::uint64_t bytes);
  void publish(JobOutput output);
  /// Puts the latest output on disk. Only a final one gets its picture there.
  void store_output(bool is_final);
  /// Does nothing if it has ended already. kWaiting leaves it to the next service.
  void end(JobState state, const std::string& error = {});
  void remove();

 private:
  void save_record();
  // These two need the mutex held.
  bool holds_result() const;
  void require_result() const;
  void measure(std::uint64_t reserved_bytes = 0);

  const std::filesystem::path folder_;
  const std::string id_;
  const Log& log_;
  std::stop_source stop_;

  std::mutex disk_mutex_;  // taken first
  Quota::Claim claim_;
  bool is_removed_ = false;

  mutable std::mutex mutex_;
  JobRecord record_;
  std::shared_ptr<const JobPlan> plan_;
  std::shared_ptr<const JobOutput> output_;  // while it is newer than the files
  bool has_stored_result_ = false;
  std::string display_;  // the JSON of what the page says about it
};

/// Is called when a job's result is on the disk, before the job is done. It must not throw.
using TakeResult = std::function<void(const StoredJob&)>;
/// Whether a device has failed, so that the service is going to restart.
using HasFailedDevice = std::function<bool()>;

}  // namespace tactus::service
