#include "protocols/scan/memory_account.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sched/policy/memory_budget.hpp"

namespace tactus::protocols {

MemoryAccount::~MemoryAccount() {
  for (Stream* stream : streams_) stream->set_memory_check(nullptr);
}

void MemoryAccount::watch(Stream& stream) {
  if (std::ranges::count(streams_, &stream) > 0) return;
  streams_.push_back(&stream);
  stream.set_memory_check([this](std::size_t more_bytes) { reserve(held_bytes() + more_bytes); });
  reserve(held_bytes());
}

void MemoryAccount::judge_growth(int built, std::int64_t announced) const {
  // Some headers announce far more than their scans bring, which does no harm while a scan is small.
  constexpr std::size_t kSmallBytes = std::size_t{512} << 20;
  if (built == 0 || built >= announced || held_bytes() < kSmallBytes) return;
  std::size_t series_bytes = 0;
  for (const Stream* stream : streams_) series_bytes += stream->held_bytes() / built;
  const double mib = sched::mebibytes(held_bytes()) +
                     sched::mebibytes(series_bytes) * static_cast<double>(announced - built);
  const sched::MemoryUse use = scheduler_.memory_use(device_);
  const std::size_t free_bytes = use.capacity_bytes - use.job_bytes - use.scan_bytes + reserved_bytes_;
  if (mib <= sched::mebibytes(free_bytes)) return;
  throw sched::Refusal(
      fmt::format("the {} slices, echoes and sets that the header announces need {:.0f} MiB, but only {:.0f} "
                  "of the device's "
                  "{:.0f} MiB are free; use a smaller matrix or fewer slices",
                  announced, mib, sched::mebibytes(free_bytes), sched::mebibytes(use.capacity_bytes)));
}

std::size_t MemoryAccount::held_bytes() const {
  std::size_t bytes = 0;
  for (const Stream* stream : streams_) bytes += stream->held_bytes() + stream->held_host_bytes();
  return bytes;
}

void MemoryAccount::reserve(std::size_t bytes) {
  if (bytes <= reserved_bytes_) return;
  try {
    reservations_.push_back(scheduler_.reserve_memory(device_, bytes - reserved_bytes_));
  } catch (const sched::Refusal&) {
    const sched::MemoryUse use = scheduler_.memory_use(device_);
    throw sched::Refusal(fmt::format(
        "the scan needs at least {:.1f} MiB, but of the device's {:.1f} MiB other scans hold {:.1f} and jobs "
        "{:.1f}; end one of them, or use a smaller matrix",
        sched::mebibytes(bytes), sched::mebibytes(use.capacity_bytes),
        sched::mebibytes(use.scan_bytes - reserved_bytes_), sched::mebibytes(use.job_bytes)));
  }
  reserved_bytes_ = bytes;
}

}  // namespace tactus::protocols
