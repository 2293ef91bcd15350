#include "kernels/runtime/revoker.hpp"

#include <atomic>

namespace tactus {

Revoker::Revoker(const Device& device)
    : stream_(Stream::open(device, Urgency::kUrgent)), count_(*stream_, 1), count_on_gpu_(*stream_, 1) {
  stream_->synchronize();
}

Permit Revoker::grant() const {
  return {stream_->device().is_gpu() ? count_on_gpu_.data() : count_.data(), *count_.data()};
}

void Revoker::revoke() {
  std::atomic_ref(*count_.data()).fetch_add(1, std::memory_order_relaxed);
  // Unlike a fill, a copy needs no multiprocessor. If it reads a later count, that is as good.
  if (stream_->device().is_gpu()) stream_->copy(count_on_gpu_.data(), count_.data(), count_.bytes());
}

}  // namespace tactus
