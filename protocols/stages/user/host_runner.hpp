#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "io/system/child_process.hpp"
#include "io/system/descriptor.hpp"
#include "protocols/stages/user/runner/messages.h"

namespace tactus::protocols {

/// Returns the small program in runner/. It is embedded, so that it is always there and of the same build.
/// Tactus itself, with all its libraries, would take far longer to start.
std::string_view runner_bytes();

/// Runs that program. The program ends with this object or with this process, however that ends.
class HostRunner {
 public:
  /// What has been heard from the runner.
  struct News {
    std::optional<runner_message> answer;
    std::optional<int> end;  ///< an exit status, or minus the number of a signal
  };

  HostRunner(const io::Descriptor& library, const std::string& function);
  HostRunner(const HostRunner&) = delete;
  HostRunner& operator=(const HostRunner&) = delete;
  ~HostRunner();

  /// Passes `file` along unless it is negative. If nobody takes the request, `listen` tells why.
  void send(runner_message request, int file);
  /// Waits for news. It may return sooner than `patience`, with none.
  News listen(std::chrono::milliseconds patience);
  /// Tells the runner to end the stage, and does not wait for that.
  void dismiss() const;

 private:
  struct SocketPair {
    SocketPair();

    io::Descriptor ours;
    io::Descriptor theirs;
  };

  SocketPair requests_;
  SocketPair lifeline_;
  io::ChildProcess process_;
};

}  // namespace tactus::protocols
