#include "tools/service/storage/disk_watch.hpp"

#include <fmt/core.h>

#include <chrono>
#include <cstdint>
#include <utility>

#include "tools/service/sleep.hpp"
#include "tools/service/storage/recording_folder.hpp"

namespace tactus::service {

DiskWatch::DiskWatch(const Config& config, const Log& log,
                     std::function<void(const std::string&)> raise_alarm)
    : config_(config), log_(log), raise_alarm_(std::move(raise_alarm)) {
  disks_.push_back({"service", "the service's folder", config.folder});
  if (!config.record.empty()) disks_.push_back({"recordings", "the recordings", config.record});
  for (Disk& disk : disks_) measure(disk);
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void DiskWatch::watch(const std::stop_token& stop) {
  constexpr int kRoundsPerRetention = 10;
  for (std::uint64_t round = 0;; ++round) {
    if (round % kRoundsPerRetention == 0) apply_retention(config_, log_);
    if (!sleep_unless_stopped(stop, std::chrono::seconds(1))) return;
    for (Disk& disk : disks_) measure(disk);
  }
}

void DiskWatch::measure(Disk& disk) {
  std::error_code failure;
  const std::filesystem::space_info space = std::filesystem::space(disk.folder, failure);
  std::unique_lock lock(mutex_);
  disk.space = failure ? std::nullopt : std::optional(space);
  if (failure) return;
  const bool was_low = disk.forecast.is_low();
  disk.forecast.add(sched::Clock::now(), space.available, space.capacity);
  lock.unlock();
  if (was_low || !disk.forecast.is_low()) return;
  raise_alarm_(fmt::format("the disk of {} is filling up: {} MiB are free, and the last minute took {} MiB",
                           disk.title, space.available / io::kMebibyte,
                           disk.forecast.used_bytes() / io::kMebibyte));
}

void DiskWatch::write_metrics(MetricsText& metrics) const {
  const std::lock_guard lock(mutex_);
  const auto write = [&](const char* name, const char* help, const auto& value_of) {
    metrics.family(name, "gauge", help);
    for (const Disk& disk : disks_) {
      if (disk.space) metrics.sample(value_of(disk), fmt::format(R"(folder="{}")", disk.label));
    }
  };
  write("disk_free_bytes", "What the service can still write to a folder's disk.",
        [](const Disk& disk) { return disk.space->available; });
  write("disk_capacity_bytes", "The size of a folder's disk.",
        [](const Disk& disk) { return disk.space->capacity; });
  write("disk_low", "Whether a folder's disk is nearly full, or will be within 15 minutes.",
        [](const Disk& disk) { return disk.forecast.is_low() ? 1 : 0; });
}

}  // namespace tactus::service
