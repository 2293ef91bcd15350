#pragma once

#include <functional>
#include <stop_token>

#include "protocols/scan/memory_account.hpp"
#include "protocols/scan/scan.hpp"
#include "sched/scheduler.hpp"

namespace tactus::protocols {

/// A Scan as background work. Its kernels need not know how to yield, since it gives way between them.
class BackgroundScan {
 public:
  /// On the first GPU, else on the first device.
  BackgroundScan(sched::Scheduler& scheduler, Protocol protocol, io::ScanDescription description,
                 std::stop_token stop);

  /// Null for darks and flats. The result lasts until the next call.
  const FrameSlot* process(const io::Frame& frame);

  Scan& scan() { return scan_; }
  int device() const { return device_; }

 private:
  sched::Scheduler& scheduler_;
  std::stop_token stop_;
  int device_;
  std::shared_ptr<Stream> stream_;
  MemoryAccount account_;
  std::int64_t announced_series_;
  FrameSlot slot_;
  Scan scan_;
  std::stop_callback<std::function<void()>> on_stop_{stop_, [this] { scan_.cancel(); }};
};

}  // namespace tactus::protocols
