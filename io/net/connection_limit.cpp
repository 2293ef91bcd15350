#include "io/net/connection_limit.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace tactus::io {

using namespace std::chrono_literals;

ConnectionLimit::Place::Place(ConnectionLimit& limit, std::function<void()> on_loss)
    : limit_(limit), on_loss_(std::move(on_loss)) {}

ConnectionLimit::Place::~Place() {
  const std::lock_guard lock(limit_.mutex_);
  std::erase(limit_.held_, this);
}

bool ConnectionLimit::Place::take() {
  std::unique_lock lock(limit_.mutex_);
  if (is_held_) return true;
  const Clock::time_point began = Clock::now();
  for (Clock::time_point last_chance = began; limit_.held_.size() >= limit_.places_;) {
    Place* other = limit_.next_to_go();
    const Clock::time_point due = other == nullptr ? Clock::time_point::max() : other->protected_until();
    if (other != nullptr && due <= Clock::now()) {
      other->push_out();
      continue;
    }
    // The service works for a moment even for a client that makes no progress, so one look is not enough.
    if (due <= began + 2s) last_chance = Clock::now();
    if (Clock::now() > last_chance + 250ms) return false;
    lock.unlock();
    std::this_thread::sleep_for(5ms);
    lock.lock();
  }
  limit_.held_.push_back(this);
  last_progress_ = Clock::now();
  return is_held_ = true;
}

bool ConnectionLimit::Place::is_held() const {
  const std::lock_guard lock(limit_.mutex_);
  return is_held_;
}

void ConnectionLimit::Place::begin_work() {
  const std::lock_guard lock(limit_.mutex_);
  is_working_ = true;
}

void ConnectionLimit::Place::await_client(Phase phase) {
  const std::lock_guard lock(limit_.mutex_);
  is_working_ = false;
  phase_ = phase;
}

void ConnectionLimit::Place::note_progress() {
  const std::lock_guard lock(limit_.mutex_);
  last_progress_ = Clock::now();
}

bool ConnectionLimit::Place::reserve(std::size_t bytes) {
  const std::lock_guard lock(limit_.mutex_);
  if (std::exchange(reserved_bytes_, bytes) == 0) reserved_since_ = Clock::now();
  if (bytes > 0 && phase_ != Phase::kScanning) limit_.make_room_in_memory();
  return is_held_;
}

ConnectionLimit::Place::Clock::time_point ConnectionLimit::Place::protected_until() const {
  return last_progress_ + (phase_ == Phase::kScanning ? 5000ms : 500ms);
}

void ConnectionLimit::Place::push_out() {
  std::erase(limit_.held_, this);
  is_held_ = false;
  if (on_loss_) on_loss_();
}

// A client goes from the phase that has the most clients. That spares a scanner that is a step ahead of a
// crowd, or behind it.
ConnectionLimit::Place* ConnectionLimit::next_to_go() const {
  const auto waits_in = [](const Place* place, Phase phase) {
    return !place->is_working_ && place->phase_ == phase;
  };
  const auto count = [&](Phase phase) {
    return std::ranges::count_if(held_, [&](const Place* place) { return waits_in(place, phase); });
  };
  Phase phase = count(Phase::kConfigured) > count(Phase::kIdle) ? Phase::kConfigured : Phase::kIdle;
  if (count(phase) == 0) phase = Phase::kScanning;
  Place* next = nullptr;
  for (Place* place : held_) {
    if (waits_in(place, phase) && (next == nullptr || place->last_progress_ < next->last_progress_))
      next = place;
  }
  return next;
}

// Scans do not count here, since their own limit bounds them.
void ConnectionLimit::make_room_in_memory() {
  for (;;) {
    std::size_t bytes = 0;
    Place* oldest = nullptr;
    for (Place* place : held_) {
      if (place->reserved_bytes_ == 0 || place->is_working_ || place->phase_ == Phase::kScanning) continue;
      bytes += place->reserved_bytes_;
      if (oldest == nullptr || place->reserved_since_ < oldest->reserved_since_) oldest = place;
    }
    if (oldest == nullptr || bytes <= memory_bytes_) return;
    oldest->push_out();
  }
}

}  // namespace tactus::io
