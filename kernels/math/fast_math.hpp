// Roots and quotients for kernels that take one for each pixel. On a GPU these are the hardware's
// approximations, which are good to two units of the last place.
#pragma once

#include <cmath>

#include "kernels/portable.hpp"

namespace tactus {

TACTUS_PORTABLE float inverse_root(float value) {
#ifdef __CUDA_ARCH__
  return rsqrtf(value);
#else
  return 1 / std::sqrt(value);
#endif
}

TACTUS_PORTABLE float square_root(float value) {
#ifdef __CUDA_ARCH__
  float result;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
  return result;
#else
  return std::sqrt(value);
#endif
}

/// The divisor must be below 2¹²⁶.
TACTUS_PORTABLE float quotient(float dividend, float divisor) {
#ifdef __CUDA_ARCH__
  return __fdividef(dividend, divisor);
#else
  return dividend / divisor;
#endif
}

}  // namespace tactus
