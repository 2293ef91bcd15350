#include "tools/jobs/tomo/view_queue.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "io/limits.hpp"
#include "sched/job.hpp"

namespace tactus::service {
namespace {

// As much again is being backprojected.
constexpr std::size_t kMostWaitingBytes = 256 * io::kMebibyte;
constexpr std::size_t kMostWaitingViews = 64;

}  // namespace

void ViewQueue::push(const io::ImageView& view, sched::Time arrival) {
  const std::size_t most =
      std::clamp<std::size_t>(kMostWaitingBytes / view.pixels.size_bytes(), 1, kMostWaitingViews);
  std::vector<float> copy;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return verdict_ || waiting_.views.size() < most; });
  if (verdict_) throw Error(verdict_->error);
  if (!spares_.empty()) {
    copy = std::move(spares_.back());
    spares_.pop_back();
  }
  lock.unlock();
  copy.assign(view.pixels.begin(), view.label.is_held ? view.pixels.begin() : view.pixels.end());
  lock.lock();
  waiting_.views.push_back(std::move(copy));
  waiting_.counters.push_back(view.label.counters);
  waiting_.matrix = {view.width, view.height};
  waiting_.last_arrival = arrival;
  changed_.notify_all();
}

void ViewQueue::check() const {
  const std::lock_guard lock(mutex_);
  if (verdict_ && !verdict_->error.empty()) throw Error(verdict_->error);
}

void ViewQueue::close(const std::string& error) {
  const std::lock_guard lock(mutex_);
  if (!waiting_.scan_error) waiting_.scan_error = error;
  changed_.notify_all();
}

void ViewQueue::abandon(const std::string& error) {
  const std::lock_guard lock(mutex_);
  if (!waiting_.scan_error) waiting_.scan_error = error;
  if (!verdict_) verdict_ = {error};
  changed_.notify_all();
}

std::vector<std::string> ViewQueue::warnings() const {
  const std::lock_guard lock(mutex_);
  return warnings_;
}

void ViewQueue::set_warnings(std::vector<std::string> warnings) {
  const std::lock_guard lock(mutex_);
  warnings_ = std::move(warnings);
}

ViewQueue::Verdict ViewQueue::await_verdict() const {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return verdict_.has_value(); });
  return *verdict_;
}

void ViewQueue::take(Batch& batch, sched::Time until, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  std::move(batch.views.begin(), batch.views.end(), std::back_inserter(spares_));
  changed_.wait_until(lock, stop, until, [&] { return !waiting_.views.empty() || waiting_.scan_error; });
  if (stop.stop_requested()) throw sched::Cancelled();
  batch = {std::exchange(waiting_.views, {}), std::exchange(waiting_.counters, {}), waiting_.matrix,
           waiting_.last_arrival, waiting_.scan_error};
  changed_.notify_all();
}

void ViewQueue::settle(Verdict verdict) {
  const std::lock_guard lock(mutex_);
  if (!verdict_) verdict_ = std::move(verdict);
  waiting_.views.clear();
  spares_.clear();
  changed_.notify_all();
}

}  // namespace tactus::service
