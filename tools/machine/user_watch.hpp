#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "io/system/descriptor.hpp"

namespace tactus::tools {

/// When somebody last used a terminal, a keyboard or a mouse. What they typed is neither looked at nor kept.
class UserWatch {
 public:
  using Clock = std::chrono::system_clock;

  /// Of the devices' paths. An event device is read, and any other counts by its time of access.
  explicit UserWatch(std::vector<std::string> patterns) : patterns_(std::move(patterns)) {}

  Clock::time_point last_use();
  /// As of the last look.
  const std::vector<std::string>& unreadable() const { return unreadable_; }
  std::vector<std::string> unmatched_patterns() const;

 private:
  bool has_events(const std::string& path);

  std::vector<std::string> patterns_;
  std::map<std::string, io::Descriptor> inputs_;
  std::vector<std::string> unreadable_;
  Clock::time_point last_use_;
};

}  // namespace tactus::tools
