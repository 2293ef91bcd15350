#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "io/net/client_connection.hpp"
#include "tools/service/devices/health_limits.hpp"
#include "tools/service/scans/scan_registry.hpp"

namespace tactus::service {

/// Finds failed devices, and scans whose frames do not move although nobody else holds them up. It ends such
/// scans in place of their threads, which may never return. It calls no device and no scan's pipeline, so it
/// cannot get stuck with them. Any thread may use it.
class HealthWatch {
 public:
  /// Has a client's session watched for as long as it lives.
  class Client {
   public:
    Client(HealthWatch& watch, io::ClientConnection& link);
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    ~Client();

    /// `scan` is null between scans.
    void set_scan(std::shared_ptr<ScanRecord> scan);
    /// These two enclose work that must not take long, unless it waits for a device or for the client.
    void begin_step() { ++steps_; }
    void end_step() { ++steps_; }
    /// Whether the watch has ended its scan and its connection.
    bool is_given_up() const { return is_given_up_; }

   private:
    friend class HealthWatch;

    HealthWatch& watch_;
    io::ClientConnection& link_;
    std::atomic<std::uint64_t> steps_ = 0;  ///< odd within one
    std::atomic<bool> is_given_up_ = false;

    // These are guarded by the watch's mutex.
    std::shared_ptr<ScanRecord> scan_;
    std::uint64_t seen_steps_ = 0;
    std::uint64_t seen_frames_ = 0;
    sched::Duration step_held_for_{};
    sched::Duration frames_held_for_{};
    sched::Duration on_failed_device_for_{};
  };

  using NoteFailure = std::function<void(int device, const std::string& cause)>;

  /// `note_failure` is called once for each device that fails, on the watch's thread.
  HealthWatch(DevicePool& device_pool, ScanRegistry& registry, const HealthLimits& limits,
              NoteFailure note_failure);

  /// It is also false if the watch itself hangs.
  bool are_frames_moving() const;
  /// Returns what only a new process can mend, or an empty text.
  std::string damage() const;
  /// Scans that were given up do not count.
  bool has_running_scans() const;
  /// Gives up all that are running.
  void give_up_scans(const Ending& ending);

 private:
  using GivenUp = std::vector<std::pair<std::shared_ptr<ScanRecord>, Ending>>;

  void watch(const std::stop_token& stop);
  void look_at_devices(const std::vector<DevicePool::DeviceState>& devices);
  void look_at_clients(const std::vector<DevicePool::DeviceState>& devices);
  void close(const GivenUp& scans);

  // These need the mutex.
  /// Returns for how long the service has held up the client's scan.
  static sched::Duration follow(Client& client, bool is_excused);
  static void give_up(Client& client, const Ending& ending, GivenUp& scans);

  DevicePool& device_pool_;
  ScanRegistry& registry_;
  const HealthLimits limits_;
  const NoteFailure note_failure_;

  // Only the watch's thread uses these.
  std::vector<bool> has_failed_;
  sched::Time last_work_;

  mutable std::mutex mutex_;
  std::vector<Client*> clients_;
  std::string damage_;
  bool is_held_up_ = false;
  sched::Time last_look_ = sched::Clock::now();
  std::jthread thread_;
};

}  // namespace tactus::service
