// A user's library runs in a process of its own, so that its faults end nothing but its scan.
#pragma once

#include <chrono>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "io/system/descriptor.hpp"
#include "protocols/stages/user/host_runner.hpp"
#include "protocols/stages/user/memory_file.hpp"

namespace tactus::protocols {

struct HostCode {
  std::string stage;
  io::Descriptor library;
  std::string function;
  std::optional<std::chrono::duration<double>> timeout;  ///< applies to each piece of the user's code
  bool is_served;  ///< if not, Ctrl-C and SIGTERM mean that nothing is to be finished
};

/// Runs one stage's library. It takes one request at a time, from any thread. A fault ends the process, and
/// is thrown by that request and at once by all later ones.
class HostProcess {
 public:
  /// Starts the process. After `stop`, a request that takes long throws sched::Cancelled.
  explicit HostProcess(std::shared_ptr<const HostCode> code, std::stop_token stop = {});
  HostProcess(const HostProcess&) = delete;
  HostProcess& operator=(const HostProcess&) = delete;
  ~HostProcess();

  /// Loads the library, once. Returns whether it has the function.
  bool load();

  /// Returns the memory's address in that process.
  std::byte* map(SharedMemory& memory);
  void unmap(std::byte* address, std::size_t bytes) noexcept;

  /// `series` is any address that stands for a state. `arguments` lie in that process. Throws if the function
  /// returns a failure, which is no fault.
  void call(const void* series, const tactus_argument* arguments, int count);
  void release(const void* series) noexcept;

  /// Releases the states that are left, and unloads the library.
  void close();
  /// Throws the fault, if there has been one. It waits for no request.
  void check() const;

 private:
  struct State {
    void* data;
    void (*release)(void* data);
  };

  void release_state(const State& state);
  runner_message ask(const runner_message& request, int file = -1);
  runner_message await_answer(runner_request request);
  [[noreturn]] void fail(runner_request request, std::string_view what, std::string_view more = {}) const;

  std::shared_ptr<const HostCode> code_;
  std::stop_token stop_;

  std::mutex mutex_;  ///< is held during a request
  HostRunner runner_;
  std::optional<bool> has_function_;  ///< is empty until the library is loaded
  std::map<const void*, State> states_;
  bool is_closed_ = false;
  bool is_given_up_ = false;

  mutable std::mutex fault_mutex_;
  std::exception_ptr fault_;
};

}  // namespace tactus::protocols
