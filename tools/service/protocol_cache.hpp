#pragma once

#include <map>
#include <mutex>

#include "protocols/model/protocol.hpp"
#include "tools/service/log.hpp"

namespace tactus::service {

/// The protocols that a service offers: the built-in ones, and the files of its folder. Any thread may use
/// it.
class ProtocolCache {
 public:
  struct Versions {
    std::shared_ptr<const protocols::Protocol> latest;
    std::shared_ptr<const protocols::Protocol> earlier = {};  ///< until the latest has been approved
    std::string flaw = {};                                    ///< why its files do not load any more
  };

  /// Loads them all, so that each has a version to fall back on.
  ProtocolCache(std::filesystem::path folder, const Log& log);

  /// Returns the protocol as its files are now, or else as they last loaded. Throws if they never did.
  Versions take(const std::string& name);
  /// Notes that the version has fitted a scan, since some mistakes show only then.
  void approve(const Versions& tried);

 private:
  std::vector<std::string> file_names() const;
  Versions held(const std::string& name);

  std::filesystem::path folder_;
  const Log& log_;
  std::mutex mutex_;
  std::map<std::string, Versions> loaded_;
};

}  // namespace tactus::service
