#pragma once

#include <malloc.h>

namespace tactus::tools {

/// Each frame's messages are allocated anew. By default they would go back to the system, and every page of
/// the next ones would fault.
inline void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

}  // namespace tactus::tools
