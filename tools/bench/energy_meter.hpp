// The energy that a GPU uses. Tested by tests/tools/bench/energy_meter_test.cpp.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "kernels/runtime/gpu_monitor.hpp"

namespace tactus::tools {

/// Counts from its construction. That is all of the GPU's energy, with what idling and other programs take.
class EnergyMeter {
 public:
  /// NVML promises no rate for its counter. With a step every 100 ms, a run this long is good to 2%.
  static constexpr double kShortestRunMs = 5000;

  EnergyMeter(const GpuMonitor& monitor, std::string uuid)
      : monitor_(monitor), uuid_(std::move(uuid)), start_mj_(monitor.energy_mj(uuid_)) {}

  bool has_counter() const { return start_mj_.has_value(); }

  /// Returns nothing without a counter, or if that has stood still or started anew.
  std::optional<double> used_mj() const {
    const std::optional<std::uint64_t> now_mj = monitor_.energy_mj(uuid_);
    if (!start_mj_ || !now_mj || *now_mj <= *start_mj_) return std::nullopt;
    return static_cast<double>(*now_mj - *start_mj_);
  }

 private:
  const GpuMonitor& monitor_;
  std::string uuid_;
  std::optional<std::uint64_t> start_mj_;
};

}  // namespace tactus::tools
