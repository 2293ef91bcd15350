#pragma once

#include <cstddef>

namespace tactus::io {

/// Of a tomographic scan.
inline constexpr std::size_t kMaxScanViews = 100'000;

}  // namespace tactus::io
