// Page-locked memory, and copies through it.
#pragma once

#include <span>

#include "kernels/buffer.hpp"

namespace tactus::cuda {

/// Returns null if there is not enough memory.
Memory allocate_locked(std::size_t bytes);

/// Stream::copy_all_in_gaps through page-locked buffers in turn: the CPU's threads fill or empty one while
/// another crosses the bus. The driver's own copy of ordinary memory is four times slower.
void copy_staged(Stream& stream, std::span<const ByteCopy> copies,
                 std::span<const HostBuffer<std::byte>> ring);

}  // namespace tactus::cuda
