#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <stop_token>

namespace tactus::protocols {

struct HostCode;
class HostProcess;

/// A scan has one process for each host stage, which all its series share. Any thread may use them.
class HostProcesses {
 public:
  /// Returns the code's process, and starts it if need be.
  std::shared_ptr<HostProcess> of(const std::shared_ptr<const HostCode>& code);

  bool empty() const;
  /// Throws if any process has had a fault.
  void check() const;
  /// Ends the processes in good order, and throws if any has had a fault.
  void close() const;
  /// From now on, a stage that does not return soon is ended.
  void cancel() { stop_.request_stop(); }

 private:
  std::stop_source stop_;
  mutable std::mutex mutex_;
  std::map<const HostCode*, std::shared_ptr<HostProcess>> processes_;
};

}  // namespace tactus::protocols
