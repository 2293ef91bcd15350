#pragma once

#include <memory>

#include "sched/options.hpp"
#include "tools/service/config.hpp"

namespace tactus::service {

/// The appliance. It is warm and listens once it is constructed, and drains when it is destroyed.
class Service {
 public:
  /// Throws UsageError for an address that would be open without a guard, and an Error for a port in use.
  explicit Service(Config config, const sched::SchedulerOptions& scheduling = {});
  ~Service();

  /// False if a device has failed, or if the thread that watches them hangs.
  bool is_healthy() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tactus::service
