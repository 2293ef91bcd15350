#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "sched/scheduler.hpp"

namespace tactus::service {

/// Finds out whether a device still works. It asks on a thread of its own, since any call can hang when the
/// device does. Any thread may use it.
class DeviceProbe {
 public:
  struct Finding {
    std::string failure;    ///< empty while it is healthy
    sched::Time last_work;  ///< when it was last seen to have any
  };

  /// Work may go without progress for `stall_limit`. By default that is 10 s on a GPU, and 5 min on the CPU,
  /// which runs no user's kernel and can need that for a large frame.
  DeviceProbe(const sched::Scheduler& scheduler, int device, std::unique_ptr<Stream> stream,
              std::optional<sched::Duration> stall_limit);

  /// Waits only briefly for the answer. Call it a few times a second.
  Finding ask();

 private:
  void answer_all(const std::stop_token& stop);

  const sched::Scheduler& scheduler_;
  const int device_;
  const std::unique_ptr<Stream> stream_;
  const sched::Duration stall_limit_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<sched::Time> unanswered_since_;
  sched::Duration stalled_for_{};
  sched::Duration seen_stalled_for_{};
  sched::Time last_asked_ = sched::Clock::now();
  Finding finding_;
  std::jthread thread_;
};

}  // namespace tactus::service
