// How background work shares a device. A running kernel cannot be stopped from outside, and stream priorities
// hand the multiprocessors back to it in every gap between a frame's kernels. So it has to leave by itself.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "kernels/portable.hpp"

namespace tactus {

/// Leave to run until the device's next revocation. Revocations are counted, so no flag has to be lowered
/// again, in a race with the next one.
struct Permit {
  const std::uint32_t* revocations = nullptr;  ///< in device memory; null if nobody can revoke
  std::uint32_t granted_after = 0;

  TACTUS_PORTABLE bool is_revoked() const {
    if (revocations == nullptr) return false;
#ifdef __CUDA_ARCH__
    const std::uint32_t count = *static_cast<const volatile std::uint32_t*>(revocations);
#else
    const std::uint32_t count = __atomic_load_n(revocations, __ATOMIC_RELAXED);
#endif
    return static_cast<std::int32_t>(count - granted_after) > 0;
  }
};

/// A scheduler's hold on the stream of a background task. Waiting throws if the task is cancelled.
class Gate {
 public:
  virtual ~Gate() = default;
  virtual Permit await_turn() = 0;
  virtual void await_gap(std::chrono::nanoseconds length) = 0;
  /// The longest gap that is sure to come.
  virtual std::chrono::nanoseconds longest_gap() const { return std::chrono::nanoseconds::max(); }
  /// Throws unless the stream may hold that much device memory.
  virtual void check_memory(std::size_t bytes) const = 0;
};

}  // namespace tactus
