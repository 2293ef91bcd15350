#pragma once

#include <future>
#include <list>
#include <utility>

namespace tactus::io {

/// Threads that come and go. Its destructor waits for them. One thread at a time may use it.
class ThreadGroup {
 public:
  /// What `work` throws ends only its thread.
  template <class Work>
  void start(Work work) {
    threads_.push_back(std::async(std::launch::async, [work = std::move(work)]() mutable {
      Work here = std::move(work);  // what it holds goes when it ends, not when it is joined
      here();
    }));
  }

  /// Also joins the threads that have ended.
  std::size_t count_running() {
    threads_.remove_if([](const std::future<void>& thread) {
      return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    return threads_.size();
  }

 private:
  std::list<std::future<void>> threads_;
};

}  // namespace tactus::io
