#pragma once

#include <memory>
#include <mutex>
#include <ranges>
#include <span>
#include <vector>

namespace tactus::protocols {

/// Lends out a fixed set of buffers to any thread. The last one to come back goes out first, so that only as
/// many are used as are needed.
template <class T>
class FreeList {
 public:
  struct GiveBack {
    FreeList* list;

    void operator()(T* item) const {
      const std::lock_guard lock(list->mutex_);
      list->free_.push_back(item);
    }
  };
  using Taken = std::unique_ptr<T, GiveBack>;

  explicit FreeList(std::span<T> items) {
    for (T& item : std::views::reverse(items)) free_.push_back(&item);
  }

  /// The caller has to see to it that one is free.
  Taken take() {
    const std::lock_guard lock(mutex_);
    Taken item(free_.at(free_.size() - 1), {this});
    free_.pop_back();
    return item;
  }

 private:
  std::mutex mutex_;
  std::vector<T*> free_;
};

}  // namespace tactus::protocols
