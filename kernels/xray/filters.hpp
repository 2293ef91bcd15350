// Filters against noise, and for edges. See kernels/image/image_expression.hpp.
#pragma once

#include "kernels/image/image_expression.hpp"
#include "kernels/xray/frame_state.hpp"

namespace tactus {

/// mean += gain · (value − mean). The gain rises to 1 where a pixel, or the mean of its 3 × 3 pixels, has
/// changed by more than noise explains, and then falls as 1, 1/2, 1/3 to `least_gain`. The 3 × 3 means have
/// an average of their own, so no pixel reads another's state.
struct RecursiveAverage {
  static constexpr int kReachX = 1;
  static constexpr int kReachY = 1;
  /// This variance says that there is no mean yet.
  static constexpr float kUnknown = 1e9F;

  NoiseModel noise;
  int width;
  float least_gain;
  float sensitivity;  ///< 1 / (the change, in standard deviations, from which on it is motion)²; 0 sees none
  float* means;
  float* local_means;
  float* variances;  ///< has the means' variances, as a share of one frame's

  template <class At>
  TACTUS_PORTABLE float operator()(const At& at, int x, int y) const {
    const int pixel = y * width + x;
    const float value = at(0, 0);
    const float local = mean_of_3x3(at);
    const float mean = means[pixel];
    const float local_mean = local_means[pixel];
    const float variance = variances[pixel];

    // A single pixel is more often an outlier, so it has to stand out further.
    const float change = larger(9 * squared(local - local_mean), 0.5F * squared(value - mean));
    const float surprise =
        sensitivity * change / (noise.variance(larger(local, local_mean)) * (1 + variance));
    const float motion = clamped((surprise - 1) * (1 / 1.5F), 0.0F, 1.0F);
    const float still_gain = larger(least_gain, variance / (1 + variance));
    const bool is_void = noise.frame->is_void != 0;
    const float gain = is_void ? 0 : still_gain + (1 - still_gain) * motion;

    const float new_mean = (1 - gain) * mean + gain * value;
    means[pixel] = new_mean;
    local_means[pixel] = (1 - gain) * local_mean + gain * local;
    variances[pixel] = squared(1 - gain) * variance + squared(gain);
    return is_void ? value : new_mean;
  }
};

/// A bilateral filter over the 13 pixels within a distance of 2, with Tukey's biweight for the difference in
/// value. It follows the noise that is left in each pixel, so it works hardest where something has moved.
struct Smooth {
  static constexpr int kReachX = 2;
  static constexpr int kReachY = 2;

  NoiseModel noise;
  const float* variances;  ///< are shares of the noise model's variance
  int width;
  float edge_sigmas;  ///< pixels that differ by this many standard deviations are not mixed

  /// The root of a Gaussian of 1.5 pixels.
  TACTUS_PORTABLE static constexpr float root_of_nearness(int squared_distance) {
    if (squared_distance == 1) return 0.894839F;
    return squared_distance == 2 ? 0.800737F : 0.641180F;
  }

  template <class At>
  TACTUS_PORTABLE float operator()(const At& at, int x, int y) const {
    const float centre = at(0, 0);
    const float variance = noise.variance(centre) * smaller(variances[y * width + x], 1.0F);
    const float inverse_edge = 1 / larger(squared(edge_sigmas) * variance, 1e-30F);
    float sum = 0;
    float weights = 1;
    TACTUS_UNROLL
    for (int tap = 0; tap < 25; ++tap) {
      const int dx = tap % 5 - 2;
      const int dy = tap / 5 - 2;
      if (tap == 12 || dx * dx + dy * dy > 4) continue;
      const float difference = at(dx, dy) - centre;
      const float near = root_of_nearness(dx * dx + dy * dy);
      const float root_of_weight = larger(near - near * inverse_edge * squared(difference), 0.0F);
      sum += root_of_weight * difference * root_of_weight;
      weights += root_of_weight * root_of_weight;
    }
    return centre + sum / weights;
  }
};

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
