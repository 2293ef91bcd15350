// Page-locked memory, and copies through it.
#pragma once

#include <span>

#include "kernels/stream.hpp"

namespace tactus::cuda {

/// Null if there is not enough.
Memory allocate_locked(std::size_t bytes);

/// Stream::copy_in_gaps through the halves of `staging`: the CPU's threads fill or empty one while the other
/// crosses the bus. The driver's own copy of ordinary memory is six times slower.
void copy_staged(Stream& stream, std::span<const ByteCopy> copies, std::span<std::byte> staging);

}  // namespace tactus::cuda
