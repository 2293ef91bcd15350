#include "tools/service/jobs/job_queue.hpp"

namespace tactus::service {

JobQueue::JobQueue(sched::Scheduler& scheduler, std::function<void()> tidy, TakeResult take_result,
                   HasFailedDevice has_failed_device)
    : scheduler_(scheduler),
      tidy_(std::move(tidy)),
      take_result_(std::move(take_result)),
      has_failed_device_(std::move(has_failed_device)),
      keeper_([this](const std::stop_token& stop) { keep(stop); }) {}

JobQueue::~JobQueue() {
  keeper_.request_stop();
  keeper_.join();
  for (const Entry& entry : entries_) entry.job->stop().request_stop();
}

void JobQueue::add(std::shared_ptr<StoredJob> job) {
  const std::shared_ptr<const JobPlan> plan = job->plan();
  if (!plan) return;
  const bool has_crashed = job->record().crashes > 0;
  {
    const std::lock_guard lock(mutex_);
    entries_.push_back({.job = std::move(job),
                        .follows = plan->follows,
                        .holds_up_scan = plan->holds_up_scan,
                        .has_crashed = has_crashed});
  }
  wake();
}

void JobQueue::wake() {
  const std::lock_guard lock(mutex_);
  has_changed_ = true;
  changed_.notify_one();
}

void JobQueue::keep(const std::stop_token& stop) {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, std::chrono::minutes(1),
                      [&] { return std::exchange(has_changed_, false); });
    if (stop.stop_requested()) return;
    lock.unlock();
    const bool is_halted = has_failed_device_();
    lock.lock();
    entries_.remove_if(
        [](const Entry& entry) { return entry.thread.joinable() ? entry.is_over : !entry.job->plan(); });
    for (Entry& entry : entries_) {
      if (!entry.thread.joinable() && (!is_halted || entry.holds_up_scan) && has_room_for(entry))
        start(entry);
    }
    lock.unlock();
    tidy_();
  }
}

bool JobQueue::has_room_for(const Entry& entry) const {
  if (entry.holds_up_scan) return true;  // the limit of scans bounds these
  // Jobs that follow a scan may never end, so they have places of their own.
  constexpr std::size_t kMostFollowers = 4;
  const std::size_t places = entry.follows ? kMostFollowers : scheduler_.devices().size() + 1;
  std::size_t taken = 0;
  for (const Entry& other : entries_) {
    if (!other.thread.joinable() || other.holds_up_scan) continue;
    if (other.has_crashed && entry.has_crashed) return false;  // or both would get the blame again
    taken += other.follows == entry.follows ? 1 : 0;
  }
  return taken < places;
}

void JobQueue::start(Entry& entry) {
  try {
    entry.thread = std::jthread([this, &entry] {
      run(*entry.job);
      const std::lock_guard lock(mutex_);
      entry.is_over = true;
      has_changed_ = true;
      changed_.notify_one();
    });
  } catch (const std::system_error&) {
    // There is no thread to be had now. The job waits for the next turn.
  }
}

}  // namespace tactus::service
