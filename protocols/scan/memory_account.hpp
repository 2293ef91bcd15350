#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "sched/scheduler.hpp"

namespace tactus::protocols {

/// Reserves a scan's memory on one device, each allocation before it is made. An allocation that does not fit
/// throws sched::Refusal. One thread at a time may allocate.
class MemoryAccount {
 public:
  MemoryAccount(sched::Scheduler& scheduler, int device) : scheduler_(scheduler), device_(device) {}
  MemoryAccount(const MemoryAccount&) = delete;
  MemoryAccount& operator=(const MemoryAccount&) = delete;
  ~MemoryAccount();

  /// The stream has to outlive the account. What it holds already counts too.
  void watch(Stream& stream);
  /// Throws sched::Refusal if the scan will not fit once it has `announced` series like the
  /// `built` ones that it has.
  void judge_growth(int built, std::int64_t announced) const;

 private:
  std::size_t held_bytes() const;
  void reserve(std::size_t bytes);

  sched::Scheduler& scheduler_;
  int device_;
  std::vector<Stream*> streams_;
  std::size_t reserved_bytes_ = 0;
  std::vector<std::shared_ptr<void>> reservations_;
};

}  // namespace tactus::protocols
