#include "tools/service/devices/device_probe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tactus::service {

using namespace std::chrono_literals;

DeviceProbe::DeviceProbe(const sched::Scheduler& scheduler, int device, std::unique_ptr<Stream> stream,
                         std::optional<sched::Duration> stall_limit)
    : scheduler_(scheduler),
      device_(device),
      stream_(std::move(stream)),
      stall_limit_(stall_limit.value_or(stream_->device().is_gpu() ? 10s : 300s)),
      thread_([this](const std::stop_token& stop) { answer_all(stop); }) {}

DeviceProbe::Finding DeviceProbe::ask() {
  std::unique_lock lock(mutex_);
  if (!finding_.failure.empty()) return finding_;
  if (!unanswered_since_) unanswered_since_ = sched::Clock::now();
  changed_.notify_all();
  changed_.wait_for(lock, 200ms, [this] { return !unanswered_since_; });

  // A time in which the whole process was stopped does not count.
  const sched::Time now = sched::Clock::now();
  const sched::Duration watched = std::min<sched::Duration>(now - std::exchange(last_asked_, now), 1s);
  const sched::Duration stalled = stalled_for_ + (now - unanswered_since_.value_or(now));
  seen_stalled_for_ = std::min(seen_stalled_for_ + watched, stalled);
  if (finding_.failure.empty() && seen_stalled_for_ > stall_limit_)
    finding_.failure =
        fmt::format("its work has made no progress for {:g} s", sched::to_ms(stall_limit_) / 1000);
  return finding_;
}

void DeviceProbe::answer_all(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  for (sched::Time last_look = sched::Clock::now();
       changed_.wait(lock, stop, [this] { return unanswered_since_.has_value(); });) {
    lock.unlock();
    std::string fault;
    try {
      stream_->is_idle();  // a GPU's fault sticks to all of its streams
    } catch (const Error& error) {
      fault = error.what();
    }
    const sched::Duration stalled = scheduler_.stalled_for(device_);
    const bool has_worked = !scheduler_.trace(device_, std::exchange(last_look, sched::Clock::now())).empty();
    lock.lock();
    if (finding_.failure.empty()) finding_.failure = fault;
    if (has_worked) finding_.last_work = last_look;
    stalled_for_ = stalled;
    unanswered_since_.reset();
    changed_.notify_all();
  }
}

}  // namespace tactus::service
