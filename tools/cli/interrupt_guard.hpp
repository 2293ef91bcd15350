#pragma once

#include <algorithm>
#include <chrono>
#include <csignal>
#include <ctime>

#include "kernels/error.hpp"

namespace tactus::tools {

/// Tells whether the program was started with the signal ignored, as nohup does.
inline bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

/// Holds back Ctrl-C, SIGTERM and a hang-up until `check` turns them into an Error, whose unwinding removes
/// unfinished outputs. A broken pipe fails the write instead of ending the program. Threads inherit this, so
/// it has to come before any of them.
class InterruptGuard {
 public:
  InterruptGuard() {
    sigemptyset(&held_);
    sigaddset(&held_, SIGINT);
    sigaddset(&held_, SIGTERM);
    if (!is_ignored(SIGHUP)) sigaddset(&held_, SIGHUP);
    blocked_ = held_;
    sigaddset(&blocked_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked_, &before_);
  }
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  ~InterruptGuard() {
    // A signal that came after the last check would cut off the message that says how the run has ended.
    for (const timespec at_once{}; sigtimedwait(&blocked_, nullptr, &at_once) > 0;) {
    }
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

  /// Any thread may call this.
  void check() const { sleep_until({}); }

  /// Waits for a signal, but no longer than `time`.
  bool comes_within(std::chrono::nanoseconds time) const {
    const timespec patience{time.count() / std::nano::den, time.count() % std::nano::den};
    return sigtimedwait(&held_, nullptr, &patience) > 0;
  }

  void sleep_until(std::chrono::steady_clock::time_point end) const {
    using Clock = std::chrono::steady_clock;
    do {
      if (comes_within(std::max(end - Clock::now(), Clock::duration{})))
        throw Error("interrupted; no output was written");
    } while (Clock::now() < end);
  }

 private:
  sigset_t held_{};
  sigset_t blocked_{};
  sigset_t before_{};
};

}  // namespace tactus::tools
