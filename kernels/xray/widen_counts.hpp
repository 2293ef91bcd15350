#pragma once

#include <cstdint>

#include "kernels/portable.hpp"

namespace tactus {

struct WidenCounts {
  const std::uint16_t* counts;
  float* values;

  TACTUS_PORTABLE void operator()(int pixel) const { values[pixel] = counts[pixel]; }
};

}  // namespace tactus
