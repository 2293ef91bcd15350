// Discrete Fourier transforms of a few values that live in registers. The values are Complex in a GPU thread
// and SIMD vectors on the CPU. Everything unrolls, and every twiddle factor is a literal.
#pragma once

#include <type_traits>
#include <utility>

#include "kernels/complex.hpp"

namespace tactus {

template <int... Index, class Body>
TACTUS_PORTABLE void unroll(std::integer_sequence<int, Index...> /*indices*/, const Body& body) {
  (body(std::integral_constant<int, Index>{}), ...);
}

/// Calls body(0) to body(Count − 1), each index a compile-time constant.
template <int Count, class Body>
TACTUS_PORTABLE void unroll(const Body& body) {
  unroll(std::make_integer_sequence<int, Count>{}, body);
}

/// cos(2π · turns) for |turns| ≤ 1, from its series, since std::cos is not constexpr.
TACTUS_PORTABLE constexpr double cosine_of_turns(double turns) {
  const double angle = 6.283185307179586 * turns;
  double term = 1;
  double sum = 1;
  for (int order = 2; order < 50; order += 2) {
    term *= -angle * angle / (order * (order - 1));
    sum += term;
  }
  return sum;
}

/// value · exp(2πi · Steps / Whole); quarter turns cost no arithmetic.
template <int Steps, int Whole, class Value>
TACTUS_PORTABLE Value rotate(const Value& value) {
  constexpr int kSteps = (Steps % Whole + Whole) % Whole;
  if constexpr (kSteps == 0) {
    return value;
  } else if constexpr (4 * kSteps == Whole) {
    return {-value.im, value.re};
  } else if constexpr (2 * kSteps == Whole) {
    return {-value.re, -value.im};
  } else if constexpr (4 * kSteps == 3 * Whole) {
    return {value.im, -value.re};
  } else {
    constexpr float kCosine = cosine_of_turns(1.0 * kSteps / Whole);
    constexpr float kSine = cosine_of_turns(1.0 * kSteps / Whole - 0.25);
    return {value.re * kCosine - value.im * kSine, value.re * kSine + value.im * kCosine};
  }
}

/// The transform of a small odd length, from the sums and differences of mirrored inputs.
template <int Sign, int Length, class Value>
TACTUS_PORTABLE void odd_dft(Value (&values)[Length]) {
  constexpr int kPairs = Length / 2;
  const Value first = values[0];
  Value sums[kPairs];
  Value differences[kPairs];
  unroll<kPairs>([&](auto pair) TACTUS_INLINE_LAMBDA {
    sums[pair] = values[pair + 1] + values[Length - 1 - pair];
    differences[pair] = values[pair + 1] - values[Length - 1 - pair];
    values[0] += sums[pair];
  });
  unroll<kPairs>([&](auto output) TACTUS_INLINE_LAMBDA {
    Value even = first;
    Value odd{};
    unroll<kPairs>([&](auto pair) TACTUS_INLINE_LAMBDA {
      constexpr double kTurns =
          (decltype(output)::value + 1) * (decltype(pair)::value + 1) % Length / (1.0 * Length);
      constexpr float kCosine = cosine_of_turns(kTurns);
      constexpr float kSine = cosine_of_turns(kTurns - 0.25);
      even += sums[pair] * kCosine;
      odd = pair == 0 ? differences[pair] * kSine : odd + differences[pair] * kSine;
    });
    values[output + 1] = even + rotate<Sign, 4>(odd);
    values[Length - 1 - output] = even - rotate<Sign, 4>(odd);
  });
}

/// values[k] ← Σₙ values[n] · exp(Sign · 2πi · nk / Length), by decimation in time.
template <int Sign, int Length, class Value>
TACTUS_PORTABLE void small_fft(Value (&values)[Length]) {
  if constexpr (Length % 2 == 0) {
    constexpr int kHalf = Length / 2;
    Value even[kHalf];
    Value odd[kHalf];
    unroll<kHalf>([&](auto n) TACTUS_INLINE_LAMBDA {
      even[n] = values[2 * n];
      odd[n] = values[2 * n + 1];
    });
    small_fft<Sign>(even);
    small_fft<Sign>(odd);
    unroll<kHalf>([&](auto k) TACTUS_INLINE_LAMBDA {
      const Value turned = rotate<Sign* decltype(k)::value, Length>(odd[k]);
      values[k] = even[k] + turned;
      values[k + kHalf] = even[k] - turned;
    });
  } else if constexpr (Length > 1) {
    odd_dft<Sign>(values);
  }
}

}  // namespace tactus
