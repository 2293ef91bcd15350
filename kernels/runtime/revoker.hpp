#pragma once

#include <cstdint>
#include <memory>

#include "kernels/buffer.hpp"
#include "kernels/gate.hpp"

namespace tactus {

/// Grants and revokes a device's permits. One thread at a time.
class Revoker {
 public:
  explicit Revoker(const Device& device);

  Permit grant() const;
  /// Returns at once. Work items that have begun still run to their end.
  void revoke();

 private:
  std::unique_ptr<Stream> stream_;
  HostBuffer<std::uint32_t> count_;
  Buffer<std::uint32_t> count_on_gpu_;
};

}  // namespace tactus
