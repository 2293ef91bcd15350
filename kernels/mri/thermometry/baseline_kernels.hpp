// Portable kernels that compare a frame with the baseline; see docs/methods/thermometry.md.
#pragma once

#include <cfloat>

#include "kernels/complex.hpp"
#include "kernels/extent.hpp"
#include "kernels/math/pixel_math.hpp"
#include "kernels/sums.hpp"

namespace tactus::thermometry {

inline constexpr float kTurnRad = 6.2831853F;

/// Returns the angle less whole turns, from −π to π.
TACTUS_PORTABLE float wrapped(float rad) { return rad - kTurnRad * rintf(rad / kTurnRad); }
TACTUS_PORTABLE float phase_of(const Complex& value) { return atan2f(value.im, value.re); }
TACTUS_PORTABLE Complex turned(const Complex& value, float rad) { return value * phasor(rad / kTurnRad); }

/// A place in fields of view, from the middle of the image.
struct Place {
  float x;
  float y;
};

TACTUS_PORTABLE Place place_of(int pixel, Extent matrix) {
  const int x = pixel % matrix.width - matrix.width / 2;
  const int y = pixel / matrix.width - matrix.height / 2;
  return {static_cast<float>(x) / static_cast<float>(matrix.width),
          static_cast<float>(y) / static_cast<float>(matrix.height)};
}

/// A phase that is linear over the image, in radians.
struct LinearPhase {
  float middle;
  float along_x;
  float along_y;

  TACTUS_PORTABLE float at(Place place) const { return middle + along_x * place.x + along_y * place.y; }
  TACTUS_PORTABLE void operator+=(const LinearPhase& other) {
    *this = {middle + other.middle, along_x + other.along_x, along_y + other.along_y};
  }
};

/// How much of the drift may have been the heating of most of the tissue.
struct DriftDoubt {
  LinearPhase surprise;  ///< is what the drift has gained beyond its even course since it was last certain
  float most_rad;        ///< is the most heating that the tissue's unevenness could hide

  TACTUS_PORTABLE float rad_at(Place place) const { return smaller(fabsf(surprise.at(place)), most_rad); }
};

/// What a series has found so far, apart from its pixels.
struct SeriesState {
  int frames;     ///< counts the usable ones
  int is_usable;  ///< whether the latest frame is like the baseline at all
  float level;    ///< is the baseline's mean magnitude, weighted by itself
  LinearPhase drift;
  float deviation;        ///< of the cells that the latest drift explains
  float quiet_deviation;  ///< is the mean of that in the baseline
  float first_time;
  float certain_time;  ///< had passed since that when the drift was last certain
  LinearPhase certain_drift;
  DriftDoubt doubt;
  float most_doubt_rad;  ///< of all frames, in the middle of the tissue
  float noise;           ///< is the standard deviation of a phase, times its pixel's magnitude
  float smooth_error;    ///< is that of the phase which neighbours have in common, in radians
  float most_kelvin;     ///< of all frames
  float least_kelvin;
};

/// A frame's coil images, as their combination and the coils' shares in it.
struct CoilFrame {
  Extent matrix;
  int coils;
  const Complex* image;
  const Complex* maps;  ///< [coil][y][x]; null if the image is all there is

  TACTUS_PORTABLE Complex at(int coil, int pixel) const {
    const Complex value = maps != nullptr ? image[pixel] * maps[coil * matrix.area() + pixel] : image[pixel];
    return norm(value) <= FLT_MAX ? value : Complex{};
  }
};

/// One pixel of a frame against the baseline.
struct Comparison {
  float magnitude;           ///< is that of the part which is like the baseline
  float baseline_magnitude;  ///< is 0 if that is too weak to count
  float expected_rad;        ///< is the phase of the temperature before this frame
  float step_rad;            ///< is what the phase has gained since, with the drift and less whole turns

  /// Returns the phase of the temperature, in the turn that is nearest to the expected one.
  TACTUS_PORTABLE float rad_after(const LinearPhase& drift_step, Place place) const {
    return expected_rad + wrapped(step_rad - drift_step.at(place));
  }

  /// This is the inverse of the phase's variance, up to a level at which bright tissue would rule.
  TACTUS_PORTABLE float weight(float level) const {
    return baseline_magnitude > 0 ? squared(smaller(smaller(magnitude, baseline_magnitude) / level, 1.0F))
                                  : 0;
  }
};

/// Finds the level of the first frame, and then of the baseline. It runs over the pixels.
struct MeasureLevel {
  CoilFrame frame;
  const Complex* baseline;  ///< [coil][y][x]
  SeriesState* state;

  TACTUS_PORTABLE Sums<2> operator()(int i) const {
    const float energy = sum_of(frame.coils, [&](int coil) {
      return norm(state->frames > 0 ? baseline[coil * frame.matrix.area() + i] : frame.at(coil, i));
    });
    return {energy, sqrtf(energy)};
  }
  TACTUS_PORTABLE void finish(const Sums<2>& sums) const {
    state->level = sums.value[1] > 0 ? sums.value[0] / sums.value[1] : 0;
  }
};

/// Sums each coil's image times its conjugate baseline. The phase of that is the same however a solver has
/// shared a phase between the image and the coils, and it weighs each coil by its signal. It runs over the
/// matrix.
struct CompareWithBaseline {
  CoilFrame frame;
  const Complex* baseline;
  const SeriesState* state;
  const float* phases_rad;  ///< of the temperature, unwrapped
  const float* kelvin;      ///< is the last frame's image
  float rad_per_kelvin;
  float least_signal;  ///< is a share of the level
  Comparison* comparisons;

  /// A pixel that has slipped by a turn is drawn to its neighbours. The extreme ones do not count, or two
  /// such pixels would uphold each other. A masked pixel takes their mean, so that a void follows its rim.
  TACTUS_PORTABLE float expected_rad(int x, int y) const {
    constexpr float kMostLeadRad = kTurnRad / 4;
    const Extent matrix = frame.matrix;
    float highest[2] = {-FLT_MAX, -FLT_MAX};
    float lowest[2] = {FLT_MAX, FLT_MAX};
    int known = 0;
    float known_sum = 0;
    float sum = 0;
    TACTUS_UNROLL
    for (int place = 0; place < 9; ++place) {
      const int column = clamped(x + place % 3 - 1, 0, matrix.width - 1);
      const int row = clamped(y + place / 3 - 1, 0, matrix.height - 1);
      const float rad = kelvin[row * matrix.width + column] * rad_per_kelvin;
      sum += phases_rad[row * matrix.width + column];
      if (std::isnan(rad) || (column == x && row == y)) continue;
      highest[1] = larger(highest[1], smaller(highest[0], rad));
      highest[0] = larger(highest[0], rad);
      lowest[1] = smaller(lowest[1], larger(lowest[0], rad));
      lowest[0] = smaller(lowest[0], rad);
      known_sum += rad;
      ++known;
    }
    const float own = phases_rad[y * matrix.width + x];
    if (state->is_usable != 0 && std::isnan(kelvin[y * matrix.width + x]))
      return known > 0 ? known_sum / static_cast<float>(known) : sum / 9;
    return known < 3 ? own : clamped(own, lowest[1] - kMostLeadRad, highest[1] + kMostLeadRad);
  }

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const int i = y * frame.matrix.width + x;
    const Sums<3> sums = sum_of(frame.coils, [&](int coil) {
      const Complex value = frame.at(coil, i);
      const Complex before = state->frames > 0 ? baseline[coil * frame.matrix.area() + i] : value;
      const Complex product = conj(before) * value;
      return Sums<3>{product.re, product.im, norm(before)};
    });
    const float before = sqrtf(sums.value[2]);
    const bool has_signal = before > least_signal * state->level;
    const Complex product = has_signal ? Complex{sums.value[0], sums.value[1]} * (1 / before) : Complex{};
    const float expected = expected_rad(x, y);
    comparisons[i] = {abs(product), has_signal ? before : 0, expected,
                      wrapped(phase_of(product) - expected - state->drift.at(place_of(i, frame.matrix)))};
  }
};

}  // namespace tactus::thermometry
