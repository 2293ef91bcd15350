// Whether a workstation is idle, after Kotani, Ino and Hagihara, "A resource selection method for cycle
// stealing in the GPU grid" (2006). See docs/cluster.md.
#pragma once

#include <functional>
#include <optional>

#include "kernels/runtime/gpu_monitor.hpp"
#include "tools/machine/processes.hpp"
#include "tools/machine/profile.hpp"
#include "tools/machine/user_watch.hpp"

namespace tactus::tools {

struct SensorOptions {
  std::chrono::seconds idle_time{300};
  double most_cpu_share = 0.1;
  std::vector<std::string> user_devices{"/dev/input/event*", "/dev/pts/[0-9]*", "/dev/tty[0-9]*"};
  /// Returns nothing if no service answers.
  std::function<std::optional<bool>()> is_service_at_work = [] { return std::nullopt; };
};

/// Finds what the GPUs hold now, apart from Slurm's jobs and the service.
std::map<std::string, GpuBaseline> measure_baselines();

class Sensor {
 public:
  using Cause = std::optional<std::string>;  ///< why the machine cannot be lent

  static constexpr std::chrono::milliseconds kInterval{400};
  /// A load has to last this many looks, since a guest that starts or ends is miscounted for a moment.
  static constexpr int kLooksForLoad = 3;

  Sensor(SensorOptions options, std::map<std::string, GpuBaseline> baselines);

  /// Call it once an interval. Returns why the machine is not idle, or has not been for long enough.
  Cause look();
  /// Acts as if a look had just found this cause.
  void assume(std::string cause);
  const UserWatch& users() const { return users_; }

 private:
  Cause find_gpu_use(bool knows_service);
  Cause find_cpu_use();

  SensorOptions options_;
  std::map<std::string, GpuBaseline> baselines_;
  GpuMonitor gpus_;
  Processes processes_;
  UserWatch users_;
  int looks_with_cpu_load_ = 0;
  int looks_with_gpu_memory_ = 0;
  Cause last_cause_;
  std::chrono::steady_clock::time_point last_seen_;
};

}  // namespace tactus::tools
