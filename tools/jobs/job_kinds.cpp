#include <algorithm>
#include <array>

#include "tools/jobs/job_kind.hpp"
#include "tools/jobs/register/register.hpp"
#include "tools/jobs/replay/replay.hpp"
#include "tools/jobs/segment/segment.hpp"
#include "tools/jobs/tomo/tomo.hpp"

namespace tactus::tools {

std::span<const JobKind> job_kinds() {
  static const std::array table{
      replay_kind(),
      register_kind(),
      tomo_kind(),
      segment_kind(),
  };
  return table;
}

std::vector<std::string> job_kind_names() {
  std::vector<std::string> names;
  for (const JobKind& kind : job_kinds()) names.push_back(kind.command.name);
  return names;
}

const JobKind& job_kind(const std::string& name) {
  static const JobKind unknown{};
  for (const JobKind& kind : job_kinds()) {
    if (kind.command.name == name) return kind;
  }
  return unknown;
}

void warm_up_jobs(sched::Scheduler& scheduler) {
  constexpr std::size_t kMostPoolBytes = 1024 * io::kMebibyte;
  constexpr std::size_t kHostPoolBytes = 128 * io::kMebibyte;  // enough for a few usual scans
  for (const Device& device : scheduler.devices()) {
    if (!device.is_gpu()) continue;
    const auto stream = Stream::open(device, Urgency::kBackground);
    for (const JobKind& kind : job_kinds()) {
      if (kind.warm_up != nullptr) kind.warm_up(*stream);
    }
    stream->allocate(std::min(kMostPoolBytes, memory_bytes(device) / 16), Residence::kDevice);
    stream->allocate(kHostPoolBytes, Residence::kHost);
  }
}

}  // namespace tactus::tools
