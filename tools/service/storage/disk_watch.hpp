#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "tools/service/config.hpp"
#include "tools/service/log.hpp"
#include "tools/service/metrics.hpp"
#include "tools/service/storage/space_forecast.hpp"

namespace tactus::service {

/// Watches the free space for the service's folder and the recordings, and applies their retention. It has a
/// thread of its own, since a disk may hang.
class DiskWatch {
 public:
  DiskWatch(const Config& config, const Log& log, std::function<void(const std::string&)> raise_alarm);

  /// It never waits for a disk.
  void write_metrics(MetricsText& metrics) const;

 private:
  struct Disk {
    const char* label;
    const char* title;
    std::filesystem::path folder;
    std::optional<std::filesystem::space_info> space = {};
    SpaceForecast forecast = {};
  };

  void watch(const std::stop_token& stop);
  void measure(Disk& disk);

  const Config& config_;
  const Log& log_;
  const std::function<void(const std::string&)> raise_alarm_;
  mutable std::mutex mutex_;
  std::vector<Disk> disks_;
  std::jthread thread_;
};

}  // namespace tactus::service
