// This thread only waits for signals and for other threads, so nothing can keep it from ending the process.
#include "tools/service/supervisor.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <list>
#include <mutex>
#include <thread>

#include "tools/cli/interrupt_guard.hpp"
#include "tools/machine/systemd.hpp"
#include "tools/service/restart.hpp"
#include "tools/service/service.hpp"

namespace tactus::service {
namespace {

using namespace std::chrono_literals;
namespace systemd = tools::systemd;

/// Exits without running destructors, which would wait for the threads that are stuck.
[[noreturn]] void exit_with_failure(const std::string& cause) {
  std::fprintf(stderr, "tactus: %s\n", cause.c_str());
  std::_Exit(EXIT_FAILURE);
}

class Supervisor {
 public:
  explicit Supervisor(const HealthLimits& limits) : limits_(limits) {}

  int run(const Config& config, const sched::SchedulerOptions& scheduling) {
    start(config, scheduling);
    if (!is_signalled_) systemd::tell_ready();
    const sched::Time ready = sched::Clock::now();
    std::optional<sched::Time> restart_due;
    while (!is_signalled_ && !interrupts_.comes_within(1s)) {
      if (service_->is_alive()) systemd::tell_alive();
      if (!service_->is_damaged()) continue;
      const sched::Time now = sched::Clock::now();
      if (!restart_due) {
        if (now - ready > 1min) restarts_ = 0;
        // The pause lets a monitor see the failure, and slows down one that keeps coming back.
        restart_due = now + (1 << std::min(restarts_, 4)) * 1s;
      }
      if (now >= *restart_due && !service_->has_running_scans()) restart();
    }
    systemd::tell_stopping();
    const auto [is_clean, is_saved] = stop(limits_.stopping);
    if (!is_clean) std::_Exit(is_saved ? EXIT_SUCCESS : EXIT_FAILURE);
    // The libraries' own clean-up can wait for a device too.
    std::signal(SIGALRM, [](int /*signal*/) { _exit(EXIT_SUCCESS); });
    alarm(2);
    return EXIT_SUCCESS;
  }

 private:
  struct Stopped {
    bool is_clean;  ///< no thread is left
    bool is_saved;  ///< the recordings are on the disk
  };

  void start(const Config& config, const sched::SchedulerOptions& scheduling) {
    constexpr auto kMostStartTime = 300s;  // as the unit's
    const sched::Time began = sched::Clock::now();
    std::future<void>& starting = launch([&] {
      service_ = std::make_unique<Service>(config, scheduling, limits_, [this](const std::string& cause) {
        const std::lock_guard lock(mutex_);
        device_failure_ = cause;
      });
    });
    for (std::string failure; !await(starting, 1s);) {
      if (is_signalled_ && !await(starting, 1s)) std::_Exit(EXIT_SUCCESS);
      if (is_signalled_) break;
      if (!failure.empty()) exit_with_failure("the service cannot start: " + failure);
      // After a restart, systemd's watchdog is running already.
      if (restarts_ > 0 && sched::Clock::now() - began < kMostStartTime) systemd::tell_alive();
      const std::lock_guard lock(mutex_);
      failure = device_failure_;
    }
    starting.get();
  }

  Stopped stop(sched::Duration patience) {
    constexpr auto kMostTimeForRecordings = 45s;
    const sched::Time end = sched::Clock::now() + patience;
    const bool is_drained = await(launch([this] { service_->drain(); }), patience);
    if (!is_drained) {
      await(launch([this] { service_->give_up_scans(); }), 1s);
      std::this_thread::sleep_for(200ms);  // for their last words and the log
    }
    const bool is_saved = await(launch([this] { service_->write_out_recordings(); }), kMostTimeForRecordings);
    const sched::Duration left = std::max<sched::Duration>(end - sched::Clock::now(), 1s);
    const bool is_clean = is_drained && is_saved && await(launch([this] { service_.reset(); }), left);
    return {is_clean, is_saved};
  }

  [[noreturn]] void restart() {
    systemd::tell_alive();
    service_->note_restart();
    const bool is_saved = stop(1s).is_saved;
    if (is_signalled_) std::_Exit(is_saved ? EXIT_SUCCESS : EXIT_FAILURE);
    systemd::tell_alive();
    try {
      restart_program(restarts_ + 1);
    } catch (const std::exception& failure) {
      exit_with_failure(failure.what());
    }
  }

  std::future<void>& launch(std::function<void()> work) {
    return threads_.emplace_back(std::async(std::launch::async, std::move(work)));
  }

  /// Returns false if the time is up, or if a signal has come.
  bool await(const std::future<void>& work, sched::Duration patience) {
    for (const sched::Time end = sched::Clock::now() + patience;
         work.wait_for(20ms) != std::future_status::ready;) {
      if (interrupts_.comes_within(0s)) {
        is_signalled_ = true;
        return false;
      }
      if (sched::Clock::now() > end) return false;
    }
    return true;
  }

  const tools::InterruptGuard interrupts_;
  const HealthLimits limits_;
  int restarts_ = take_over_from_restart();  ///< in quick succession
  bool is_signalled_ = false;
  std::mutex mutex_;
  std::string device_failure_;
  std::unique_ptr<Service> service_;
  std::list<std::future<void>> threads_;
};

}  // namespace

int supervise(const Config& config, const sched::SchedulerOptions& scheduling, const HealthLimits& limits) {
  return Supervisor(limits).run(config, scheduling);
}

}  // namespace tactus::service
