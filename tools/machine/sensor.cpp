#include "tools/machine/sensor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/limits.hpp"
#include "kernels/error.hpp"

namespace tactus::tools {
namespace {

/// A desktop's own memory wanders by this much.
constexpr std::uint64_t kSlackBytes = 128 * io::kMebibyte;

/// A service that can be asked counts by its work alone, or it would never let its machine be idle.
GpuBaseline owners_part(const GpuUse& gpu, Processes& processes, bool knows_service) {
  const auto is_service = [&](const GpuProcess& process) { return processes.is_service(process.pid); };
  const bool spares_service = knows_service && std::ranges::count_if(gpu.processes, is_service) == 1;
  GpuBaseline part{gpu.used_bytes};
  for (const GpuProcess& process : gpu.processes) {
    if (processes.is_guest(process.pid) || (spares_service && is_service(process))) {
      part.used_bytes -= std::min(part.used_bytes, process.bytes);
    } else if (std::string name = processes.name(process.pid); !name.empty()) {  // Else its memory tells.
      part.programs.insert(std::move(name));
    }
  }
  return part;
}

}  // namespace

std::map<std::string, GpuBaseline> measure_baselines() {
  Processes processes;
  std::map<std::string, GpuBaseline> baselines;
  for (const GpuUse& gpu : GpuMonitor().look()) baselines[gpu.uuid] = owners_part(gpu, processes, true);
  return baselines;
}

Sensor::Sensor(SensorOptions options, std::map<std::string, GpuBaseline> baselines)
    : options_(std::move(options)), baselines_(std::move(baselines)), users_(options_.user_devices) {}

Sensor::Cause Sensor::look() {
  if (std::chrono::steady_clock::now() - last_seen_ >= options_.idle_time) last_cause_.reset();
  const std::optional<bool> is_service_at_work = options_.is_service_at_work();
  // The last of these that applies is named, as the more telling.
  if (auto cause = find_cpu_use()) assume(std::move(*cause));
  try {
    if (auto cause = find_gpu_use(is_service_at_work.has_value())) assume(std::move(*cause));
  } catch (const Error& error) {
    assume(error.what());
  }
  if (is_service_at_work.value_or(false)) assume("the service has a scan or a job");
  const UserWatch::Clock::time_point last_use = users_.last_use();
  if (UserWatch::Clock::now() - last_use < options_.idle_time) return "a user is at work";
  return last_cause_;
}

void Sensor::assume(std::string cause) {
  last_cause_ = std::move(cause);
  last_seen_ = std::chrono::steady_clock::now();
}

Sensor::Cause Sensor::find_gpu_use(bool knows_service) {
  const std::vector<GpuUse> gpus = gpus_.look();
  const auto is_known = [&](const GpuUse& gpu) { return baselines_.contains(gpu.uuid); };
  if (gpus.size() != baselines_.size() || !std::ranges::all_of(gpus, is_known))
    return "the GPUs have changed since `tactus agent --install`";
  bool has_more_memory = false;
  for (const GpuUse& gpu : gpus) {
    const GpuBaseline& usual = baselines_.at(gpu.uuid);
    const GpuBaseline now = owners_part(gpu, processes_, knows_service);
    if (!std::ranges::includes(usual.programs, now.programs)) return "another program is using a GPU";
    has_more_memory |= now.used_bytes > usual.used_bytes + kSlackBytes;
  }
  looks_with_gpu_memory_ = has_more_memory ? std::min(looks_with_gpu_memory_ + 1, kLooksForLoad) : 0;
  if (looks_with_gpu_memory_ < kLooksForLoad) return std::nullopt;
  return "a GPU holds more memory than when it is idle";
}

Sensor::Cause Sensor::find_cpu_use() {
  const bool is_loaded = processes_.owners_cpu_share() > options_.most_cpu_share;
  looks_with_cpu_load_ = is_loaded ? std::min(looks_with_cpu_load_ + 1, kLooksForLoad) : 0;
  if (looks_with_cpu_load_ < kLooksForLoad) return std::nullopt;
  return fmt::format("over {:.0f}% of the CPU is in use", 100 * options_.most_cpu_share);
}

}  // namespace tactus::tools
