// Defects are interpolated along the direction in which the image continues best, so that a wire which
// crosses a dead line stays whole.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "kernels/xray/detector_kernels.hpp"

namespace tactus {

inline constexpr int kDefectDirections = 12;
/// A strip reaches this far along a defect's edge, to either side.
inline constexpr int kStripReach = 2;

struct PixelStep {
  int x;
  int y;
};

/// The first four lead to a pixel's neighbours, the others further.
TACTUS_PORTABLE constexpr PixelStep defect_direction(int index) {
  constexpr PixelStep kSteps[kDefectDirections] = {{1, 0}, {0, 1},  {1, 1}, {1, -1}, {2, 1}, {2, -1},
                                                   {1, 2}, {1, -2}, {3, 1}, {3, -1}, {1, 3}, {1, -3}};
  return kSteps[index];
}

struct Defect {
  enum class Shape : std::uint8_t { kIsolated, kAlongRow, kAlongColumn, kCluster };

  std::uint16_t x;
  std::uint16_t y;
  Shape shape;
  /// For each direction, the steps to the good pixels at its two ends: zeros if it is not to be used, and
  /// twice the same number if there is only one end.
  std::int16_t ends[kDefectDirections][2];

  /// How many rows away its repair looks at most.
  int reach_y() const {
    int reach = 0;
    for (int direction = 0; direction < kDefectDirections; ++direction) {
      for (const int steps : ends[direction])
        reach = std::max(reach, std::abs(steps * defect_direction(direction).y));
    }
    return reach + kStripReach;
  }
};

template <class Count>
struct RepairDefects {
  RawFrame<Count> raw;
  const Defect* defects;
  float* biases;

  TACTUS_PORTABLE void operator()(int i) const { biases[pixel_of(defects[i])] = transmission_at(defects[i]); }

  TACTUS_PORTABLE int pixel_of(const Defect& defect) const { return defect.y * raw.matrix.width + defect.x; }
  TACTUS_PORTABLE float transmission_at(const Defect& defect) const {
    return defect.shape == Defect::Shape::kIsolated ? from_neighbours(pixel_of(defect)) : across_gap(defect);
  }

  /// What one direction proposes, and how badly the image continues along it.
  struct Guess {
    float value;
    float misfit;
  };

  /// Directions that fit about best share the vote, which averages their noise.
  template <int Directions>
  TACTUS_PORTABLE static float blend(const Guess (&guesses)[Directions]) {
    float least = INFINITY;
    TACTUS_UNROLL
    for (const Guess& guess : guesses) least = smaller(least, guess.misfit);
    float sum = 0;
    float weights = 0;
    TACTUS_UNROLL
    for (const Guess& guess : guesses) {
      constexpr float kTiny = 1e-20F;
      const float weight = squared(squared(squared((least + kTiny) / (guess.misfit + kTiny))));
      sum += weight * guess.value;
      weights += weight;
    }
    return sum / weights;
  }

  TACTUS_PORTABLE float from_neighbours(int pixel) const {
    const int above = pixel - raw.matrix.width;
    const int beneath = pixel + raw.matrix.width;
    const float nw = raw.transmission(above - 1);
    const float n = raw.transmission(above);
    const float ne = raw.transmission(above + 1);
    const float w = raw.transmission(pixel - 1);
    const float e = raw.transmission(pixel + 1);
    const float sw = raw.transmission(beneath - 1);
    const float s = raw.transmission(beneath);
    const float se = raw.transmission(beneath + 1);
    return blend<4>({
        {(w + e) / 2, fabsf(w - e) + (fabsf(nw - n) + fabsf(n - ne) + fabsf(sw - s) + fabsf(s - se)) / 2},
        {(n + s) / 2, fabsf(n - s) + (fabsf(nw - w) + fabsf(w - sw) + fabsf(ne - e) + fabsf(e - se)) / 2},
        {(nw + se) / 2, fabsf(nw - se) + fabsf(n - e) + fabsf(w - s)},
        {(ne + sw) / 2, fabsf(ne - sw) + fabsf(n - w) + fabsf(e - s)},
    });
  }

  TACTUS_PORTABLE float across_gap(const Defect& defect) const {
    // Most of a thin line has nothing but noise on its shores.
    const int straight = defect.shape == Defect::Shape::kAlongRow ? 1 : 0;
    if (defect.shape != Defect::Shape::kCluster && defect.ends[straight][0] == -1 &&
        defect.ends[straight][1] == 1) {
      const Shores shores = survey_shores(defect, straight);
      if (shores.variation < 2.5F * shores.noise) return shores.value;
    }
    Guess guesses[kDefectDirections];
    TACTUS_UNROLL
    for (int index = 0; index < kDefectDirections; ++index) {
      guesses[index] = {0, INFINITY};
      if (defect.ends[index][0] == 0) continue;
      // Mismatch counts against the variation that there is to match. On its own, it would be least where
      // the shores show nothing, as they do to either side of a wire.
      const Shores shores = survey_shores(defect, index);
      guesses[index] = {shores.value, (shores.mismatch + shores.noise) / (shores.variation + shores.noise) *
                                          shores.remoteness};
    }
    return blend(guesses);
  }

  /// Two strips of pixels, at the ends of a direction. The sums are of squares.
  struct Shores {
    float value;       ///< interpolated between their middles
    float mismatch;    ///< between them
    float variation;   ///< about their common mean
    float noise;       ///< what either sum would be from noise alone
    float remoteness;  ///< favours the shorter of two directions that fit alike
  };

  TACTUS_PORTABLE Shores survey_shores(const Defect& defect, int direction) const {
    const PixelStep step = defect_direction(direction);
    const int first = defect.ends[direction][0];
    const int second = defect.ends[direction][1];
    const bool along_row = defect.shape == Defect::Shape::kCluster ? step.y * step.y > step.x * step.x
                                                                   : defect.shape == Defect::Shape::kAlongRow;
    const auto pixel_at = [&](int steps, int shift) TACTUS_INLINE_LAMBDA {
      return raw.nearest(defect.x + steps * step.x + (along_row ? shift : 0),
                         defect.y + steps * step.y + (along_row ? 0 : shift));
    };
    const float start = raw.transmission(pixel_at(first, 0));
    Shores shores{};
    shores.value =
        start - (raw.transmission(pixel_at(second, 0)) - start) * first / larger(second - first, 1);
    float count = 0;
    float sum = 0;
    TACTUS_UNROLL
    for (int shift = -kStripReach; shift <= kStripReach; ++shift) {
      const int one = pixel_at(first, shift);
      const int other = pixel_at(second, shift);
      const float weight = smaller(raw.gains[one], raw.gains[other]) > 0 ? 1 : 0;
      const float a = weight * (raw.transmission(one) - shores.value);
      const float b = weight * (raw.transmission(other) - shores.value);
      shores.mismatch += squared(a - b);
      shores.variation += squared(a) + squared(b);
      sum += a + b;
      count += 2 * weight;
    }
    shores.variation = larger(shores.variation - squared(sum) / count, 0.0F);
    // Half a percent stands for what the anatomy's own slopes and textures add.
    shores.noise =
        count * (NoiseModel{raw.frame, 1}.variance(shores.value) + squared(0.005F * shores.value)) + 1e-30F;
    shores.remoteness = 1 + 0.05F * (second - first) * sqrtf(step.x * step.x + step.y * step.y);
    return shores;
  }
};

}  // namespace tactus
