#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>

namespace tactus::client {

/// A bounded queue from one thread to another. Either of them can end it, with a failure for the other.
template <class Item>
class Channel {
 public:
  explicit Channel(std::size_t capacity) : capacity_(capacity) {}

  /// Waits for room. Returns false if the channel has ended.
  bool push(Item item) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return has_ended_ || items_.size() < capacity_; });
    if (failure_) std::rethrow_exception(failure_);
    if (has_ended_) return false;
    items_.push_back(std::move(item));
    changed_.notify_all();
    return true;
  }

  /// Waits for an item. Returns nothing once the channel has ended and none is left.
  std::optional<Item> pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return has_ended_ || !items_.empty(); });
    if (items_.empty() && failure_) std::rethrow_exception(failure_);
    if (items_.empty()) return std::nullopt;
    std::optional item(std::move(items_.front()));
    items_.pop_front();
    changed_.notify_all();
    return item;
  }

  /// Tells whether `pop` would return at once.
  bool can_pop() const {
    const std::lock_guard lock(mutex_);
    return has_ended_ || !items_.empty();
  }

  void wait_until_full() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return has_ended_ || items_.size() == capacity_; });
  }

  void end(const std::exception_ptr& failure = nullptr) {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    if (!failure_) failure_ = failure;
    changed_.notify_all();
  }

 private:
  std::size_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Item> items_;
  bool has_ended_ = false;
  std::exception_ptr failure_;
};

}  // namespace tactus::client
