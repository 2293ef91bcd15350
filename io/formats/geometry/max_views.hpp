#pragma once

#include <cstddef>

namespace tactus::io {

/// A tomographic scan has at most so many views.
inline constexpr std::size_t kMaxScanViews = 100'000;

}  // namespace tactus::io
