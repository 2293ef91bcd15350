// A job's standing, as it is stored and as clients see it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "sched/job.hpp"
#include "tools/service/live_state.hpp"

namespace tactus::tools {
struct JobKind;
}

namespace tactus::service {

using sched::JobState;

inline constexpr std::array kJobStateNames{"waiting", "running", "done", "failed", "cancelled"};
inline const char* name_of(JobState state) { return kJobStateNames[static_cast<int>(state)]; }

struct JobRecord {
  std::string kind = {};
  std::string key = {};       ///< the client's, by which a repeated submission is known; may be empty
  std::int64_t sequence = 0;  ///< the order of submission
  int crashes = 0;            ///< of services, while it ran
  JobState state = JobState::kWaiting;
  std::string error = {};
  double progress = 0;
  std::optional<int> device = {};
  std::optional<ScanId> scan = {};
  std::optional<std::uint64_t> frame = {};
  std::string submitted = {};  ///< times are in ISO 8601, or empty
  std::string started = {};
  std::string ended = {};

  bool has_ended() const { return state != JobState::kWaiting && state != JobState::kRunning; }
};

std::string utc_now();

std::string format_record(const JobRecord& record);
/// Throws an Error if it is damaged, or of a later version.
JobRecord parse_record(std::string_view text);

/// Returns the JSON of what the page says about a job of that kind. `result` is empty while it has none.
std::string describe_display(const tools::JobKind& kind, const std::string& result);
/// Returns the JSON of the API.
std::string describe_job(const std::string& id, const JobRecord& record, bool has_result,
                         const std::string& display);

}  // namespace tactus::service
