// The median, and filters for edges. See kernels/image/image_expression.hpp.
#pragma once

#include "kernels/image/image_expression.hpp"
#include "kernels/xray/frame_state.hpp"

namespace tactus {

/// Unsharp masking with a symmetric blur of 5 × 5 pixels.
struct Sharpen {
  static constexpr int kReachX = 2;
  static constexpr int kReachY = 2;

  float weights[3][3];  ///< are the whole filter's, by the distances along the two axes

  /// `blur` is by distance along either axis.
  static Sharpen against(const float (&blur)[3], float amount) {
    Sharpen sharpen{};
    for (int tap = 0; tap < 9; ++tap)
      sharpen.weights[tap / 3][tap % 3] = -amount * blur[tap / 3] * blur[tap % 3];
    sharpen.weights[0][0] += 1 + amount;
    return sharpen;
  }

  template <class At>
  TACTUS_PORTABLE float operator()(const At& at, int /*x*/, int /*y*/) const {
    const auto turned = [&](int a, int b) TACTUS_INLINE_LAMBDA {
      return (at(a, b) + at(-a, -b)) + (at(-b, a) + at(b, -a));
    };
    return (weights[0][0] * at(0, 0) + weights[0][1] * turned(0, 1) + weights[0][2] * turned(0, 2)) +
           (weights[1][1] * turned(1, 1) + weights[2][2] * turned(2, 2) +
            weights[1][2] * (turned(1, 2) + turned(2, 1)));
  }
};

/// Unsharp masking with a blur that is already there.
struct SharpenAgainst {
  const float* image;
  const float* blurred;
  float amount;
  float* sharpened;

  TACTUS_PORTABLE void operator()(int i) const { sharpened[i] = image[i] + amount * (image[i] - blurred[i]); }
};

/// Forgetful selection: of just over half of the values, neither the least nor the greatest can be the
/// median, so both make way for the next one.
template <int Reach>
struct Median {
  static constexpr int kReachX = Reach;
  static constexpr int kReachY = Reach;
  static constexpr int kSide = 2 * Reach + 1;
  static constexpr int kKept = kSide * kSide / 2 + 2;

  template <class At>
  TACTUS_PORTABLE float operator()(const At& at, int /*x*/, int /*y*/) const {
    const auto value = [&](int tap)
                           TACTUS_INLINE_LAMBDA { return at(tap % kSide - Reach, tap / kSide - Reach); };
    float kept[kKept];
    TACTUS_UNROLL
    for (int tap = 0; tap < kKept; ++tap) kept[tap] = value(tap);
    TACTUS_UNROLL
    for (int count = kKept; count > 3; --count) {
      move_extremes_outwards(kept, count);
      kept[0] = value(2 * kKept - count);
    }
    move_extremes_outwards(kept, 3);
    return kept[1];
  }

  TACTUS_PORTABLE static void move_extremes_outwards(float (&values)[kKept], int count) {
    TACTUS_UNROLL
    for (int i = 0; i < kKept / 2; ++i) {
      if (i < count / 2) order(values[i], values[count - 1 - i]);
    }
    TACTUS_UNROLL
    for (int i = 1; i < (kKept + 1) / 2; ++i) {
      if (i >= (count + 1) / 2) continue;
      order(values[0], values[i]);
      order(values[count - 1 - i], values[count - 1]);
    }
  }

  TACTUS_PORTABLE static void order(float& low, float& high) {
    const float least = smaller(low, high);
    high = larger(low, high);
    low = least;
  }
};

}  // namespace tactus
