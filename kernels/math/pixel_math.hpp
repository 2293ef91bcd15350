// Arithmetic that is cheap on a GPU and that a CPU's compiler can vectorize, unlike fminf and log2f.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "kernels/portable.hpp"

namespace tactus {

template <class T>
TACTUS_PORTABLE T smaller(T a, T b) {
#ifdef __CUDA_ARCH__
  return min(a, b);
#else
  return a < b ? a : b;
#endif
}

template <class T>
TACTUS_PORTABLE T larger(T a, T b) {
#ifdef __CUDA_ARCH__
  return max(a, b);
#else
  return a > b ? a : b;
#endif
}

/// NaN gives `least`.
template <class T>
TACTUS_PORTABLE T clamped(T value, T least, T most) {
  return smaller(larger(value, least), most);
}

TACTUS_PORTABLE float squared(float value) { return value * value; }

/// The binary logarithm to within 10⁻⁵, of a value that is first raised to 2⁻¹⁰⁰.
TACTUS_PORTABLE float octaves(float value) {
  value = larger(value, 0x1p-100F);
#ifdef __CUDA_ARCH__
  return __log2f(value);
#else
  // value = 2^exponent · mantissa with the mantissa within √2 of 1, whose logarithm is a short series.
  constexpr std::int32_t kRootOfHalf = 0x3f3504f3;
  const auto bits = std::bit_cast<std::int32_t>(value);
  const std::int32_t exponent = (bits - kRootOfHalf) >> 23;
  const auto mantissa = std::bit_cast<float>(bits - exponent * (1 << 23));
  const float ratio = (mantissa - 1) / (mantissa + 1);
  const float square = ratio * ratio;
  return static_cast<float>(exponent) + ratio * (2.8853901F + square * (0.9617967F + square * 0.5893F));
#endif
}

}  // namespace tactus
