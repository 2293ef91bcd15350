#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <stop_token>

namespace tactus::protocols {

struct HostCode;
class HostProcess;

/// Those of a scan: one for each host stage, which all its series share. For any thread.
class HostProcesses {
 public:
  /// Starts it if need be.
  std::shared_ptr<HostProcess> of(const std::shared_ptr<const HostCode>& code);

  bool empty() const;
  /// Throws the fault of any.
  void check() const;
  /// Ends them in good order, and throws the fault of any.
  void close() const;
  /// From now on, a stage that does not return soon is ended.
  void cancel() { stop_.request_stop(); }

 private:
  std::stop_source stop_;
  mutable std::mutex mutex_;
  std::map<const HostCode*, std::shared_ptr<HostProcess>> processes_;
};

}  // namespace tactus::protocols
