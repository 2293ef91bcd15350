#pragma once

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "kernels/buffer.hpp"

namespace tactus::protocols {

/// Keeps spare page-locked memory, so that an image can be sent from where the device has put it.
class ImagePool : public std::enable_shared_from_this<ImagePool> {
 public:
  /// This room before an image's pixels takes the header of its message.
  static constexpr std::size_t kHeadroomBytes = 4096;

  void reserve(Stream& stream, std::size_t bytes) {
    constexpr std::size_t kSpares = 4;
    const std::lock_guard lock(mutex_);
    if (bytes == spare_bytes_) return;
    spare_bytes_ = bytes;
    spares_.clear();
    while (spares_.size() < kSpares) spares_.emplace_back(stream, bytes);
  }

  /// Takes the memory of `filled`, and puts a spare in its place. Returns null if no spare is left.
  std::shared_ptr<std::byte> exchange(HostBuffer<std::byte>& filled) {
    const std::lock_guard lock(mutex_);
    if (spares_.empty() || filled.size() != spare_bytes_) return nullptr;
    const auto loan =
        std::make_shared<Loan>(shared_from_this(), std::exchange(filled, std::move(spares_.back())));
    spares_.pop_back();
    return {loan, loan->memory.data()};
  }

 private:
  struct Loan {
    Loan(std::shared_ptr<ImagePool> from, HostBuffer<std::byte> lent)
        : pool(std::move(from)), memory(std::move(lent)) {}
    ~Loan() {
      const std::lock_guard lock(pool->mutex_);
      if (memory.size() == pool->spare_bytes_) pool->spares_.push_back(std::move(memory));
    }

    std::shared_ptr<ImagePool> pool;
    HostBuffer<std::byte> memory;
  };

  std::mutex mutex_;
  std::vector<HostBuffer<std::byte>> spares_;
  std::size_t spare_bytes_ = 0;
};

}  // namespace tactus::protocols
