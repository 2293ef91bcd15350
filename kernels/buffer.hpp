#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <type_traits>
#include <vector>

#include "kernels/stream.hpp"

namespace tactus {

/// Owns an array on a stream's device, or in host memory made for copies to and from it. Starts as zeros.
/// Like a pointer, a const buffer still has mutable elements.
template <class T, Residence Where = Residence::kDevice>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;

  Buffer(Stream& stream, std::size_t size) : memory_(stream.allocate(size * sizeof(T), Where)), size_(size) {
    if constexpr (Where == Residence::kHost) {
      std::fill_n(data(), size, T{});
    } else {
      stream.clear_fresh(data(), bytes());
    }
  }

  Buffer(Stream& stream, const std::vector<T>& values) : Buffer(stream, values.size()) {
    stream.copy(data(), values.data(), bytes());
    stream.synchronize();
  }

  T* data() const { return static_cast<T*>(memory_.get()); }
  std::size_t size() const { return size_; }
  std::size_t bytes() const { return size_ * sizeof(T); }

 private:
  Memory memory_;
  std::size_t size_ = 0;
};

template <class T>
using HostBuffer = Buffer<T, Residence::kHost>;

/// As floats, bytes of this value are NaN: the mark of "nothing here yet".
inline constexpr std::uint8_t kNanByte = 0xff;

/// Waits for the stream's work and returns a copy of device memory.
template <class T>
std::vector<T> download(Stream& stream, const T* values, std::size_t size) {
  stream.synchronize();
  std::vector<T> result(size);
  stream.copy(result.data(), values, size * sizeof(T));
  stream.synchronize();
  return result;
}

template <class T>
std::vector<T> download(Stream& stream, const Buffer<T>& buffer) {
  return download(stream, buffer.data(), buffer.size());
}

}  // namespace tactus
