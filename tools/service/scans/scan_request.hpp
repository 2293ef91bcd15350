#pragma once

#include <filesystem>
#include <optional>

#include "io/mrd/configuration.hpp"
#include "sched/scheduler.hpp"
#include "tools/service/config.hpp"
#include "tools/service/protocol_cache.hpp"

namespace tactus::service {

/// What a client's configuration means on this service. Clients name protocols and files that the service
/// holds, and never a path. Everything here throws UsageError.
class ScanRequest {
 public:
  ScanRequest(io::mrd::Configuration configuration, const Config& config, ProtocolCache& protocol_cache,
              sched::Overrun usual_overrun);

  /// Unless a protocol is named, this has only the settings that belong to no stage.
  const protocols::Protocol& before_data() const { return before_data_; }
  /// A protocol whose files have changed is tried on one of the devices first, and its earlier version taken
  /// if only that fits.
  protocols::Protocol for_scan(const io::ScanDescription& scan, const io::Frame& first_frame,
                               sched::Scheduler& scheduler);
  /// For the client; mostly empty.
  std::string warning() const;

  /// The settings that name files, and where the service holds those.
  std::vector<std::pair<std::string, std::filesystem::path>> files() const;

 private:
  void try_latest(const std::function<void(const protocols::Protocol&)>& trial);
  void configure(protocols::Protocol& protocol) const;
  std::filesystem::path held_file(const std::string& name) const;

  io::mrd::Configuration configuration_;
  const Config& config_;
  ProtocolCache& protocol_cache_;
  ProtocolCache::Versions versions_;
  sched::Overrun usual_overrun_;
  protocols::Protocol before_data_;
};

}  // namespace tactus::service
