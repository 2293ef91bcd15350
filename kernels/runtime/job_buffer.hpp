// Device memory for background jobs, which must not hold up frames with a long fill or copy.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "kernels/stream.hpp"

namespace tactus {

/// The gap to ask for, to make or free a texture: no pool serves that, and it can stall a GPU.
inline constexpr std::chrono::microseconds kTextureAllocationTime{500};

/// Unlike a Buffer, it starts with any content.
template <class T>
class JobBuffer {
 public:
  JobBuffer(Stream& stream, std::size_t size)
      : stream_(stream),
        memory_(stream.allocate(size * sizeof(T), Residence::kDevice)),
        bytes_(size * sizeof(T)) {}

  JobBuffer(Stream& stream, const std::vector<T>& values) : JobBuffer(stream, values.size()) {
    stream.copy_in_gaps(data(), values.data(), bytes_);
  }

  T* data() const { return static_cast<T*>(memory_.get()); }

  void clear() const {
    const std::size_t bytes_per_ns = stream_.device().is_gpu() ? 500 : 2;
    const std::size_t piece_bytes = bytes_per_ns * 50'000;
    for (std::size_t first = 0; first < bytes_; first += piece_bytes) {
      const std::size_t bytes = std::min(piece_bytes, bytes_ - first);
      stream_.in_gap(std::chrono::nanoseconds(bytes / bytes_per_ns),
                     [&] { stream_.fill(static_cast<std::byte*>(memory_.get()) + first, 0, bytes); });
    }
  }

 private:
  Stream& stream_;
  Memory memory_;
  std::size_t bytes_;
};

}  // namespace tactus
