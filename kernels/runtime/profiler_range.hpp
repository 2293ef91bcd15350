#pragma once

#include <string>

#include "kernels/cuda/gpus.hpp"

namespace tactus {

/// Names a stretch of this thread's time for Nsight Systems, as an NVTX range.
class ProfilerRange {
 public:
  explicit ProfilerRange([[maybe_unused]] const std::string& name) {
    if constexpr (kHasCuda) cuda::push_range(name);
  }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() {
    if constexpr (kHasCuda) cuda::pop_range();
  }
};

}  // namespace tactus
