// Who uses the machine's GPUs, and how much energy, from the driver's management library, NVML. Looking
// creates no CUDA context.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/device.hpp"

namespace tactus {

struct GpuProcess {
  int pid;              ///< is the host's number for it, and not a container's
  std::uint64_t bytes;  ///< 0 if unknown
  bool computes;        ///< whether it computes, and does not only draw
};

struct GpuUse {
  std::string uuid;
  std::string name;
  std::uint64_t total_bytes = 0;
  std::uint64_t used_bytes = 0;
  bool is_persistent = false;  ///< whether the driver stays loaded between programs
  std::vector<GpuProcess> processes = {};

  /// Returns nothing if CUDA does not show this GPU to this program. It starts CUDA.
  std::optional<Device> device() const;
};

/// Returns the name by which NVML knows a GPU, or an empty text for the CPU. It starts CUDA.
std::string uuid_of(const Device& device);

class GpuMonitor {
 public:
  /// Loads NVML. A machine without it has no GPUs.
  explicit GpuMonitor(const char* library = "libnvidia-ml.so.1");
  ~GpuMonitor();

  /// Returns an empty text if there is no driver.
  std::string driver_version() const;
  /// Throws an Error if a GPU does not answer.
  std::vector<GpuUse> look() const;
  /// What a GPU has used since its driver was loaded. Returns nothing if it has no counter, as before Volta.
  std::optional<std::uint64_t> energy_mj(const std::string& uuid) const;

 private:
  class Nvml;
  std::unique_ptr<Nvml> nvml_;
};

}  // namespace tactus
