#pragma once

#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "protocols/scan/live_scan.hpp"
#include "sched/scheduler.hpp"
#include "tools/service/devices/device_probe.hpp"

namespace tactus::service {

/// The service's devices: which is healthy, which takes the next scan, and what earlier scans have left on
/// them. Any thread may use it.
class DevicePool {
 public:
  static constexpr protocols::Timing kTiming = protocols::Timing::kEachStep;

  struct DeviceState {
    std::string name;
    std::string failure;  ///< empty while it is healthy
    int scans = 0;
    bool is_shared = false;  ///< with another program
  };

  /// The devices and memory of one scan. The next scan of its kind starts with the same, and so needs no
  /// rehearsal.
  struct Lease {
    std::string kind;
    protocols::Placement placement = {};
    std::shared_ptr<protocols::ScanMemory> memory = {};

    protocols::LiveOptions options(std::string name, std::stop_token stop = {}) const {
      return {.name = std::move(name),
              .placement = placement,
              .timing = kTiming,
              .is_served = true,
              .memory = memory,
              .stop = std::move(stop)};
    }
  };

  DevicePool(const std::vector<Device>& devices, const sched::SchedulerOptions& options,
             std::size_t kept_leases, std::optional<sched::Duration> stall_limit = {});

  sched::Scheduler& scheduler() { return scheduler_; }
  std::vector<DeviceState> devices() const;

  /// Chooses the healthy devices with the fewest scans, and without other programs if it can. The lease comes
  /// back when the result is destroyed.
  std::shared_ptr<Lease> lend(const protocols::Protocol& protocol, const io::ScanDescription& scan,
                              const io::Frame& first_frame);

  /// Asks each device whether it still works. Returns the failures that are new. It waits only briefly.
  std::vector<std::string> probe();
  /// When a probe has last found work on a healthy device.
  sched::Time last_work() const;
  /// Returns the names of those on which a scan has newly come to meet another program.
  std::vector<std::string> note_shared(const std::vector<bool>& are_shared);
  /// Throws an Error if one of those devices has failed.
  void check(const protocols::Placement& placement) const;

 private:
  protocols::Offer offer(int least_devices) const;
  std::optional<Lease> take_lease_like(const std::string& kind, const protocols::Offer& offer,
                                       bool is_split_forced);
  void make_room_for(Lease& lease, std::list<Lease>& given_up);
  /// No scan has reserved their memory, so it must stay small. The latest are kept.
  void keep_idle_within(int device, std::size_t most_bytes, std::list<Lease>& given_up);
  void count_scans(const protocols::Placement& placement, int change);
  void take_back(Lease lease, const std::function<void(protocols::ScanMemory&)>& stand_by);

  sched::Scheduler scheduler_;
  std::size_t kept_leases_;
  std::mutex placing_;
  std::vector<std::unique_ptr<DeviceProbe>> probes_;

  mutable std::mutex mutex_;
  std::vector<DeviceState> states_;
  sched::Time last_work_;
  std::vector<bool> has_conflict_ = std::vector<bool>(scheduler_.devices().size());
  std::list<Lease> idle_;  ///< the least recently used comes first
};

}  // namespace tactus::service
