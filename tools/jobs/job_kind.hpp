// A kind of job is a folder beside this file, and a row of the table in job_kinds.cpp. The command line, the
// API, `batch`, `bench` and the page know the kinds only by that table. The folder also has the API's schemas
// of the kind, as KIND.openapi.json.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "protocols/model/settings.hpp"
#include "tools/bench/benchmark.hpp"
#include "tools/cli/command.hpp"
#include "tools/jobs/job_plan.hpp"

namespace tactus::tools {

/// A result in words, for the page. Any of them may be empty.
struct JobSummary {
  std::string brief = {};    ///< shown in the list of jobs
  std::string details = {};  ///< shown in its place beside the enlarged picture
  std::string verdict = {};  ///< shown there in place of the job's state
  std::string flaw = {};     ///< why the result has to be taken with care
};

/// A part of the key that explains a picture.
struct PictureKey {
  std::string text;
  std::string colour = {};  ///< of a swatch before the text, as #RRGGBB
};

struct JobKind {
  /// Has the kind's name. It reads the files, and hands a request to a JobRunner.
  Command command;
  /// Checks a request, for the command and the API alike.
  JobPlan (*plan)(Fields& request, const JobSources& sources);
  /// The page of settings lists these. A kind that shares the settings of a stage leaves them out.
  std::vector<protocols::Setting> settings = {};

  // The files that the command reads beside its operand. `batch` watches them, and outputs get their access.
  std::vector<std::string> data_options = {};
  std::vector<std::string> volume_options = {};  ///< those in which a DICOM slice stands for its series
  bool is_operand_a_volume = false;

  bool runs_user_code = false;  ///< so that it may be the cause of a failed device
  /// Its "volume" is one of attenuation, which may grow with a scan, be registered, and go to a PACS.
  bool reconstructs_volume = false;
  /// Runs each of its kernels once, so that loading them stalls no frame later.
  void (*warm_up)(Stream& stream) = nullptr;

  JobSummary (*summarize)(const Json& result) = nullptr;
  std::vector<std::string> downloads = {};  ///< routes below the job's, beside its result
  std::vector<PictureKey> picture_key = {};

  std::optional<Benchmark> benchmark = {};
  /// Makes the job that `bench preempt` runs again and again.
  sched::TaskGraph (*background_load)(Stream& stream) = nullptr;
};

std::span<const JobKind> job_kinds();
std::vector<std::string> job_kind_names();
/// Returns an empty kind for an unknown name, such as that of a later release's stored job.
const JobKind& job_kind(const std::string& name);

/// Loads the kernels of all kinds on each GPU, and grows its pool of memory: either would stall frames later.
void warm_up_jobs(sched::Scheduler& scheduler);

}  // namespace tactus::tools
