// A recursive average that follows the motion and the dose, and starts anew where the frame contradicts it.
//
//   predict  moves the average onto the frame, and stores the change
//   detect   finds lines and spots in the change that noise does not explain
//   update   average += gain · (frame − average), with the gain of a Kalman filter, or more after a change
#pragma once

#include "kernels/xray/motion/motion_grid.hpp"
#include "kernels/xray/motion/pyramid_kernels.hpp"
#include "kernels/xray/noise/spectrum_kernels.hpp"

namespace tactus {

/// This variance says that a pixel has no average.
inline constexpr float kNoAverage = 1e9F;

struct AverageState {
  int has_average;  ///< before the current frame
  int has_frames;   ///< with it
  int is_repeat;    ///< whether the frame is a copy of the last one, and so brings no new noise
  float dose;       ///< is the frame's dose, as a multiple of the average's
};

/// Takes the median ratio of the frame to the moved average, and notices a repeated frame.
struct MeasureDose {
  using Fine = Axis<0, 768, -1, 1>;  // in half octaves
  using Wide = Axis<Fine::kEndBin, 240, -12, 12>;
  static constexpr int kChangedBin = Wide::kEndBin;

  MotionLevel level;
  MotionGrid field;
  SampleGrid samples;
  const FrameState* frame;
  float* last_samples;
  AverageState* state;

  TACTUS_PORTABLE Votes<3> operator()(int sample) const {
    const int x = samples.x_of(sample);
    const int y = samples.y_of(sample);
    const auto binning = static_cast<float>(level.binning);
    const Displacement moved = field.at((x + 0.5F) * binning - 0.5F, (y + 0.5F) * binning - 0.5F);
    const float now = level.current[y * level.matrix.width + x];
    const float before =
        CubicSampler{level.reference, level.matrix}(x, y, {moved.x / binning, moved.y / binning});
    // The levels hold the transmission plus the noise floor.
    const float exposure = exp2f(now) - frame->noise_floor;
    const float ratio = octaves(exposure) - octaves(exp2f(before) - frame->noise_floor);
    const int changed = now == last_samples[sample] ? kNoBin : kChangedBin;
    if (frame->is_void == 0) last_samples[sample] = now;
    if (exposure < 0.05F * frame->level) return {kNoBin, kNoBin, changed};
    return {Fine::bin(2 * ratio), Wide::bin(ratio), changed};
  }

  TACTUS_PORTABLE void finish(const unsigned* below) const {
    if (frame->is_void != 0) {
      state->has_average = 0;
      return;
    }
    state->has_average = state->has_frames;
    state->has_frames = 1;
    state->is_repeat = state->has_average != 0 && below[kChangedBin + 1] == below[kChangedBin];
    state->dose = 1;
    if (state->has_average == 0 || Fine::total(below) == 0) return;
    const float fine = Fine::quantile(below, 0.5F);
    state->dose = exp2f(fabsf(fine) < 0.99F ? fine / 2 : Wide::quantile(below, 0.5F));
  }
};

/// The sink of the frame's pixels.
struct PredictFrame {
  CubicSampler average;
  const float* variances;  ///< are shares of one frame's
  MotionGrid field;
  NoiseModel noise;
  const NoiseSpectrum* spectrum;
  const AverageState* state;
  float* predicted;
  float* predicted_variances;
  float* changes;  ///< are in standard deviations

  TACTUS_PORTABLE void operator()(int x, int y, float value) const {
    const Extent matrix = average.matrix;
    const Displacement moved = field.at(static_cast<float>(x), static_cast<float>(y));
    const int was_x = x + Between::at(moved.x + 0.5F).before;
    const int was_y = y + Between::at(moved.y + 0.5F).before;
    const int near_x = clamped(was_x, 0, matrix.width - 1);
    const int near_y = clamped(was_y, 0, matrix.height - 1);
    // A frame of twice the dose has twice the variance, but an average that is scaled to it has four times.
    const float variance = variances[near_y * matrix.width + near_x] * state->dose;
    const float mean = average(x, y, moved) * state->dose;
    const float level = (mean + variance * value) / (1 + variance);
    const float change =
        (value - mean) * inverse_root(larger(spectrum->variance(noise, level) * (1 + variance), 1e-36F));
    const bool is_known =
        (near_x == was_x) & (near_y == was_y) & (state->has_average != 0) & (fabsf(change) < INFINITY);
    const int pixel = y * matrix.width + x;
    predicted[pixel] = is_known ? mean : value;
    predicted_variances[pixel] = is_known ? variance : kNoAverage;
    // Filters repeat the border, whose noise would then look like a line.
    const bool is_inside = (x > 0) & (y > 0) & (x + 1 < matrix.width) & (y + 1 < matrix.height);
    changes[pixel] = is_known & is_inside ? change : 0;
  }
};

/// Filters with 1, 2, 1 along both axes, which is about as wide as the thinnest wire.
struct Binomial {
  static constexpr int kReachX = 1;
  static constexpr int kReachY = 1;

  template <class At>
  TACTUS_PORTABLE float operator()(const At& at, int /*x*/, int /*y*/) const {
    const auto row = [&](int dy) TACTUS_INLINE_LAMBDA { return at(-1, dy) + 2 * at(0, dy) + at(1, dy); };
    return (row(-1) + 2 * row(0) + row(1)) * (1.0F / 16);
  }
};

/// Gives the square of the most significant change, in standard deviations, among a point, two discs, and
/// short and long lines in each direction. A wire that noise hides in every pixel stands out along its
/// length.
struct DetectChange {
  static constexpr int kDirections = 12;
  static constexpr int kSteps = 6;  ///< of two pixels, to either side
  static constexpr int kShortSteps = 2;
  static constexpr int kReachX = 2 * kSteps;
  static constexpr int kReachY = 2 * kSteps;

  const NoiseSpectrum* spectrum;

  /// Returns `distance` · cos(π · direction / kDirections), rounded.
  TACTUS_PORTABLE static constexpr int offset(int distance, int direction) {
    const float angle =
        3.14159265F * (0.5F - static_cast<float>(direction < 0 ? -direction : direction) / kDirections);
    const float square = angle * angle;
    const float exact = distance * angle * (1 - square / 6 * (1 - square / 20 * (1 - square / 42)));
    return static_cast<int>(exact + (exact < 0 ? -0.5F : 0.5F));
  }

  template <class At>
  TACTUS_PORTABLE float operator()(const At& at, int /*x*/, int /*y*/) const {
    const float centre = at(0, 0);
    float short_line = 0;
    float long_line = 0;
    float small_disc = 0;
    float large_disc = 0;
    TACTUS_UNROLL
    for (int direction = 0; direction < kDirections; ++direction) {
      float sum = centre;
      TACTUS_UNROLL
      for (int step = 1; step <= kSteps; ++step) {
        const int dx = offset(2 * step, direction);
        const int dy = offset(2 * step, kDirections / 2 - direction);
        sum += at(dx, dy) + at(-dx, -dy);
        if (step != kShortSteps) continue;
        short_line = larger(short_line, fabsf(sum));
        small_disc += sum;
      }
      long_line = larger(long_line, fabsf(sum));
      large_disc += sum;
    }
    // The mean of a shape has the variance of the coarse noise over the shape's area, which the blur widens.
    const float spot = 12.566F * (spectrum->squared_blur_px + 0.566F);
    const float width = square_root(spot);
    const auto significance = [&](float sum, int taps, float area) TACTUS_INLINE_LAMBDA {
      return squared(sum) * (area / squared(static_cast<float>(taps)));
    };
    constexpr int kShortTaps = 2 * kShortSteps + 1;
    constexpr int kLongTaps = 2 * kSteps + 1;
    // Small shapes have more chances of a false alarm, so they count less.
    const float in_lines = larger(0.7F * significance(short_line, kShortTaps, 2 * kShortTaps * width),
                                  0.93F * significance(long_line, kLongTaps, 2 * kLongTaps * width));
    const float in_discs =
        larger(significance(small_disc, kDirections * kShortTaps, spot + 1.9F * kShortTaps * kShortTaps),
               significance(large_disc, kDirections * kLongTaps, spot + 1.75F * kLongTaps * kLongTaps));
    return larger(larger(in_lines, 0.7F * in_discs), 0.55F * significance(centre, 1, spot)) *
           (1 / spectrum->coarse);
  }
};

/// Turns the significance into the share of the average that is given up, and spreads that to a line's
/// flanks.
struct DoubtAverage {
  static constexpr int kReachX = 1;
  static constexpr int kReachY = 1;

  float motion_sigmas;  ///< is where the doubt starts; it is complete at twice that

  template <class At>
  TACTUS_PORTABLE float operator()(const At& at, int /*x*/, int /*y*/) const {
    const auto row = [&](int dy)
                         TACTUS_INLINE_LAMBDA { return larger(larger(at(-1, dy), at(0, dy)), at(1, dy)); };
    const float sigmas = square_root(larger(larger(row(-1), row(0)), row(1)));
    return clamped(sigmas * (1 / motion_sigmas) - 1, 0.0F, 1.0F);
  }
};

/// The sink of the doubt. A void frame passes through, and leaves the average alone. A repeated frame
/// counts only where the average is in doubt.
struct UpdateAverage {
  Plane image;
  const float* predicted;
  const float* predicted_variances;
  float least_gain;
  bool skips_repeats;
  const FrameState* frame;
  const AverageState* state;
  float* average;
  float* variances;
  float* shown;

  TACTUS_PORTABLE void operator()(int x, int y, float doubt) const {
    const int pixel = y * image.width + x;
    const float value = image(x, y);
    const float variance = predicted_variances[pixel];
    const bool is_counted = skips_repeats & (state->is_repeat != 0) & (variance < kNoAverage);
    const float trusted = smaller(1 / (1 + variance), 1 - least_gain);
    const float kept = (is_counted ? 1 : trusted) * (1 - squared(doubt));
    const float mean = value + kept * (predicted[pixel] - value);
    const float old_mean = average[pixel];
    const float old_variance = variances[pixel];
    const bool is_void = frame->is_void != 0;
    average[pixel] = is_void ? old_mean : mean;
    variances[pixel] = is_void ? old_variance : squared(kept) * variance + squared(1 - kept);
    shown[pixel] = mean;
  }
};

}  // namespace tactus
