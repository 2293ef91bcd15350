// Programs take turns on a GPU, and no priority holds between them. So the service avoids those of others.
#pragma once

#include <string>
#include <vector>

#include "kernels/runtime/gpu_monitor.hpp"

namespace tactus::service {

/// Returns a list for select_devices. If no GPU is free it is empty, which selects the default.
std::string list_free_gpus();

/// Notices other programs on devices that this one has opened.
class SharedGpus {
 public:
  explicit SharedGpus(const std::vector<Device>& devices);

  /// Returns for each device whether another program uses it.
  std::vector<bool> look() const;

 private:
  GpuMonitor monitor_;
  std::vector<std::string> uuids_;  ///< empty for a CPU
};

}  // namespace tactus::service
