#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "io/system/descriptor.hpp"

namespace tactus::tools {

/// Finds when somebody last used a terminal, a keyboard or a mouse. What they typed is never looked at.
class UserWatch {
 public:
  using Clock = std::chrono::system_clock;

  /// The patterns match devices' paths. An event device is read, and any other counts by its time of access.
  explicit UserWatch(std::vector<std::string> patterns) : patterns_(std::move(patterns)) {}

  Clock::time_point last_use();
  /// Lists the devices that the last call of `last_use` could not open.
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
