#pragma once

#include <map>
#include <mutex>

#include "protocols/protocol.hpp"
#include "tools/service/log.hpp"

namespace tactus::service {

/// The protocols that a service offers: the built-in ones, and the files of its folder. For any thread.
class ProtocolShelf {
 public:
  struct Offer {
    protocols::Protocol protocol;
    std::string warning;  ///< if its files have gone wrong since it was loaded
  };

  /// Loads them all, so that each has a version to fall back on.
  ProtocolShelf(std::filesystem::path folder, const Log& log);

  /// As its files are now, or else as they were when they last loaded. Throws if they never did.
  Offer take(const std::string& name);

 private:
  std::vector<std::string> file_names() const;
  std::shared_ptr<const protocols::Protocol> held(const std::string& name);

  std::filesystem::path folder_;
  const Log& log_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const protocols::Protocol>> loaded_;
};

}  // namespace tactus::service
