// The orthonormal discrete cosine transform (DCT-II) of 8 values, and of 8 × 8, in registers.
#pragma once

#include "kernels/portable.hpp"

namespace tactus::dct {

inline constexpr int kSide = 8;
inline constexpr int kArea = kSide * kSide;

// kN is cos(Nπ/16) / 2.
inline constexpr float k1 = 0.49039264F;
inline constexpr float k2 = 0.46193977F;
inline constexpr float k3 = 0.41573481F;
inline constexpr float k4 = 0.35355339F;
inline constexpr float k5 = 0.27778512F;
inline constexpr float k6 = 0.19134172F;
inline constexpr float k7 = 0.09754516F;

struct Four {
  float a, b, c, d;
};

/// The matrix of the odd frequencies is symmetric, so it serves both directions.
TACTUS_PORTABLE Four odd_part(const Four& v) {
  return {k1 * v.a + k3 * v.b + k5 * v.c + k7 * v.d, k3 * v.a - k7 * v.b - k1 * v.c - k5 * v.d,
          k5 * v.a - k1 * v.b + k7 * v.c + k3 * v.d, k7 * v.a - k5 * v.b + k3 * v.c - k1 * v.d};
}

template <int Stride>
TACTUS_PORTABLE void forward(float* values) {
  const auto v = [&](int i) TACTUS_INLINE_LAMBDA -> float& { return values[i * Stride]; };
  const Four even{v(0) + v(7), v(1) + v(6), v(2) + v(5), v(3) + v(4)};
  const Four odd = odd_part({v(0) - v(7), v(1) - v(6), v(2) - v(5), v(3) - v(4)});
  const float outer = k4 * (even.a + even.d);
  v(0) = outer + k4 * (even.b + even.c);
  v(4) = outer - k4 * (even.b + even.c);
  v(2) = k2 * (even.a - even.d) + k6 * (even.b - even.c);
  v(6) = k6 * (even.a - even.d) - k2 * (even.b - even.c);
  v(1) = odd.a;
  v(3) = odd.b;
  v(5) = odd.c;
  v(7) = odd.d;
}

template <int Stride>
TACTUS_PORTABLE void inverse(float* values) {
  const auto v = [&](int i) TACTUS_INLINE_LAMBDA -> float& { return values[i * Stride]; };
  const Four part{k4 * v(0) + k4 * v(4), k4 * v(0) - k4 * v(4), k2 * v(2) + k6 * v(6), k6 * v(2) - k2 * v(6)};
  const Four even{part.a + part.c, part.b + part.d, part.b - part.d, part.a - part.c};
  const Four odd = odd_part({v(1), v(3), v(5), v(7)});
  v(0) = even.a + odd.a;
  v(7) = even.a - odd.a;
  v(1) = even.b + odd.b;
  v(6) = even.b - odd.b;
  v(2) = even.c + odd.c;
  v(5) = even.c - odd.c;
  v(3) = even.d + odd.d;
  v(4) = even.d - odd.d;
}

TACTUS_PORTABLE void forward_block(float (&block)[kArea]) {
  TACTUS_UNROLL
  for (int row = 0; row < kSide; ++row) forward<1>(block + row * kSide);
  TACTUS_UNROLL
  for (int column = 0; column < kSide; ++column) forward<kSide>(block + column);
}

TACTUS_PORTABLE void inverse_block(float (&block)[kArea]) {
  TACTUS_UNROLL
  for (int column = 0; column < kSide; ++column) inverse<kSide>(block + column);
  TACTUS_UNROLL
  for (int row = 0; row < kSide; ++row) inverse<1>(block + row * kSide);
}

/// Calls work(row, column) for each place of a block, with constant arguments once it is inlined.
template <class Work>
TACTUS_PORTABLE void each_place(const Work& work) {
  TACTUS_UNROLL
  for (int row = 0; row < kSide; ++row) {
    TACTUS_UNROLL
    for (int column = 0; column < kSide; ++column) work(row, column);
  }
}

}  // namespace tactus::dct
