#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sched/options.hpp"
#include "tools/service/config.hpp"
#include "tools/service/devices/health_limits.hpp"

namespace tactus::service {

/// The appliance. It is warm and listens once it is constructed, and drains when it is destroyed.
class Service {
 public:
  /// Throws UsageError for an address that would be open without a guard, and an Error for a port in use.
  /// `note_device_failure` is called on another thread, also while a warm-up keeps this from returning.
  explicit Service(Config config, const sched::SchedulerOptions& scheduling = {},
                   const HealthLimits& limits = {},
                   std::function<void(const std::string&)> note_device_failure = {});
  ~Service();

  /// As `/healthz` answers.
  bool is_healthy() const;
  /// Whether it is healthy, or still at work for scans on its other devices.
  bool is_alive() const;
  /// Whether only a new process can make it healthy.
  bool is_damaged() const;
  bool has_running_scans() const;
  void note_restart() const;

  // The steps of its end. Each may take for ever, and the next may begin meanwhile on another thread.

  /// Closes the ports, and waits for the scans and the jobs.
  void drain();
  /// Ends the scans that are stuck, in place of their threads.
  void give_up_scans();
  void write_out_recordings();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tactus::service
