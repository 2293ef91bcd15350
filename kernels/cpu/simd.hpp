// Vectors as wide as the instruction set that this translation unit is compiled for, and complex numbers made
// of them. Everything is in an unnamed namespace or always inlined, so that the linker cannot hand code for a
// wide instruction set to a caller on a narrow one.
#pragma once

#include <cstdint>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "kernels/math/small_fft.hpp"

namespace tactus::cpu {
namespace {  // NOLINT(misc-anonymous-namespace-in-header): see above

#if defined(__AVX512F__)
inline constexpr int kLanes = 16;
#elif defined(__AVX2__)
inline constexpr int kLanes = 8;
#else
inline constexpr int kLanes = 4;
#endif

using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));
using Ints = int __attribute__((vector_size(kLanes * sizeof(int))));
using Vector = ComplexOf<Floats>;

TACTUS_PORTABLE Floats load(const float* values) {
  Floats result;
  __builtin_memcpy(&result, values, sizeof(result));
  return result;
}

TACTUS_PORTABLE void store(float* to, const Floats& values) { __builtin_memcpy(to, &values, sizeof(values)); }

TACTUS_PORTABLE Vector scaled(const Vector& values, const Floats& factors) {
  return {values.re * factors, values.im * factors};
}

/// Lane l of the result is lane lanes[l], modulo their number, of `values`.
TACTUS_PORTABLE Floats permute(const Floats& values, const Ints& lanes) {
#if defined(__AVX512F__)
  return _mm512_maskz_permutexvar_ps(UINT16_MAX, reinterpret_cast<__m512i>(lanes), values);
#elif defined(__AVX2__)
  return _mm256_permutevar8x32_ps(values, reinterpret_cast<__m256i>(lanes));
#else
  return Floats{values[lanes[0] & 3], values[lanes[1] & 3], values[lanes[2] & 3], values[lanes[3] & 3]};
#endif
}

template <auto Pick, int... Lane>
TACTUS_PORTABLE Floats shuffle(const Floats& a, const Floats& b,
                               std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, Pick(Lane)...);
}

/// Lane l of the result is lane Pick(l) of a and b laid end to end.
template <auto Pick>
TACTUS_PORTABLE Floats shuffle(const Floats& a, const Floats& b) {
  return shuffle<Pick>(a, b, std::make_integer_sequence<int, kLanes>{});
}

template <int Part>
constexpr int every_other(int lane) {
  return 2 * lane + Part;
}
template <int Half>
constexpr int alternating(int lane) {
  return lane % 2 * kLanes + Half * kLanes / 2 + lane / 2;
}
template <int Block, int Half>
constexpr int swapped_blocks(int lane) {
  return ((lane & Block) == 0 ? lane : lane + kLanes - Block) + Half * Block;
}

TACTUS_PORTABLE Vector load(const Complex* values) {
  const auto* parts = reinterpret_cast<const float*>(values);
  const Floats low = load(parts);
  const Floats high = load(parts + kLanes);
  return {shuffle<every_other<0>>(low, high), shuffle<every_other<1>>(low, high)};
}

TACTUS_PORTABLE void store(Complex* to, const Vector& values) {
  auto* parts = reinterpret_cast<float*>(to);
  store(parts, shuffle<alternating<0>>(values.re, values.im));
  store(parts + kLanes, shuffle<alternating<1>>(values.re, values.im));
}

/// Swaps the off-diagonal blocks of a square matrix, then those within every block.
template <int Block = kLanes / 2>
TACTUS_PORTABLE void transpose(Floats (&rows)[kLanes]) {
  unroll<kLanes>([&](auto row) TACTUS_INLINE_LAMBDA {
    if constexpr ((decltype(row)::value & Block) == 0) {
      const Floats upper = rows[row];
      rows[row] = shuffle<swapped_blocks<Block, 0>>(upper, rows[row + Block]);
      rows[row + Block] = shuffle<swapped_blocks<Block, 1>>(upper, rows[row + Block]);
    }
  });
  if constexpr (Block > 1) transpose<Block / 2>(rows);
}

/// Lane j of to[i] becomes lane i of from[j], for kLanes vectors.
TACTUS_PORTABLE void transpose(const Vector* from, Vector* to) {
  unroll<2>([&](auto part) TACTUS_INLINE_LAMBDA {
    constexpr auto kPart = decltype(part)::value == 0 ? &Vector::re : &Vector::im;
    Floats rows[kLanes];
    unroll<kLanes>([&](auto row) TACTUS_INLINE_LAMBDA { rows[row] = from[row].*kPart; });
    transpose(rows);
    unroll<kLanes>([&](auto row) TACTUS_INLINE_LAMBDA { to[row].*kPart = rows[row]; });
  });
}

}  // namespace
}  // namespace tactus::cpu
