#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "io/system/child_process.hpp"
#include "io/system/descriptor.hpp"
#include "protocols/stages/user/runner/messages.h"

namespace tactus::protocols {

/// The program in runner/. It is embedded, so that it goes wherever this one does and is always of its build.
/// This one, with all its libraries, would take far longer to start.
std::string_view runner_bytes();

/// That program while it runs. It ends with this object or with this process, however that ends.
class HostRunner {
 public:
  /// What has been heard from it.
  struct News {
    std::optional<runner_message> answer;
    std::optional<int> end;  ///< an exit status, or minus the number of a signal
  };

  HostRunner(const io::Descriptor& library, const std::string& function);
  HostRunner(const HostRunner&) = delete;
  HostRunner& operator=(const HostRunner&) = delete;
  ~HostRunner();

  /// Perhaps with a descriptor. If nobody takes it, `listen` tells why.
  void send(runner_message request, int file);
  /// It may return sooner, with nothing.
  News listen(std::chrono::milliseconds patience);
  /// Has it end the stage, and does not wait for that.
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
