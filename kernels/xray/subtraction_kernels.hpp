// Subtraction of a mask, and the map of the vessels. Images stay transmissions: dividing by the mask is
// subtracting its logarithm.
#pragma once

#include "kernels/image/image_expression.hpp"
#include "kernels/sums.hpp"
#include "kernels/xray/frame_state.hpp"

namespace tactus {

struct MaskState {
  int keeps_mask;   ///< whether this frame stays out of the mask
  float mask_gain;  ///< is otherwise this frame's share of the mask
  float shift_x;    ///< is how far the anatomy has moved since the mask, in pixels
  float shift_y;
  float dose_change;  ///< since the mask, in octaves
  float tolerance;    ///< the squared difference, in octaves², from which on a pixel counts as a vessel
  int is_complete;
  float mask_level;  ///< FrameState::level, of the mask
  int named_frames;  ///< in the mask, of those that the input names
  int is_naming;     ///< whether a mask of the input's has begun since the last image
};

struct AdvanceMask {
  const FrameState* frame;
  int skipped_frames;
  int mask_frames;
  bool takes_named_masks;
  bool finds_shift;
  MaskState* state;

  TACTUS_PORTABLE void operator()(int /*only*/) const {
    const bool is_named = takes_named_masks && frame->is_mask && frame->has_signal;
    if (is_named && !state->is_naming) {
      state->named_frames = 0;
      state->dose_change = 0;
      if (finds_shift) state->shift_x = state->shift_y = 0;
    }
    state->is_naming = is_named || (state->is_naming && frame->is_mask);
    state->named_frames += is_named;

    const int number = frame->usable_frames - skipped_frames;
    state->is_complete = state->named_frames > 0 || number > mask_frames;
    state->keeps_mask = !is_named && (frame->is_void || state->is_complete);
    state->mask_gain = 1.0F / larger(is_named ? state->named_frames : number, 1);
    state->tolerance = 0.01F;
    if (!state->keeps_mask) state->mask_level += state->mask_gain * (frame->level - state->mask_level);
    // Where the fit has lost the dose, the frames' levels bring it back within reach.
    const float rough_change = octaves(frame->level) - octaves(state->mask_level);
    if (fabsf(rough_change - state->dose_change) > 1) state->dose_change = rough_change;
  }
};

struct AverageIntoMask {
  const MaskState* state;
  float* mask;
  int width;

  TACTUS_PORTABLE void operator()(int x, int y, float value) const {
    mask[y * width + x] = (1 - state->mask_gain) * mask[y * width + x] + state->mask_gain * value;
  }
};

/// The octaves of a mask and of a live frame at a lower resolution; NaN behind the collimator.
struct PyramidLevel {
  Extent matrix;
  int binning;
  float* mask;
  float* live;
};

struct StartPyramid {
  Extent matrix;
  Plane mask;
  Plane live;
  const FrameState* frame;
  const MaskState* state;
  PyramidLevel level;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    level.mask[y * level.matrix.width + x] = bin(mask, state->mask_level, x, y);
    level.live[y * level.matrix.width + x] = bin(live, frame->level, x, y);
  }

  TACTUS_PORTABLE float bin(const Plane& image, float brightness, int x, int y) const {
    float sum = 0;
    for (int row = 0; row < level.binning; ++row) {
      for (int column = 0; column < level.binning; ++column) {
        sum += image(x * level.binning + column, y * level.binning + row);
      }
    }
    const float mean = sum / static_cast<float>(level.binning * level.binning);
    // The collimator does not move with the anatomy, so its penumbra has to go too.
    const int margin = 3 * level.binning;
    const auto at = [&](int dx, int dy) {
      return image(clamped(x * level.binning + dx, 0, matrix.width - 1),
                   clamped(y * level.binning + dy, 0, matrix.height - 1));
    };
    const float darkest =
        smaller(smaller(at(-margin, 0), at(margin, 0)), smaller(at(0, -margin), at(0, margin)));
    return smaller(mean, darkest) > 0.06F * brightness ? octaves(mean) : NAN;
  }
};

struct HalvePyramid {
  PyramidLevel fine;
  PyramidLevel coarse;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    coarse.mask[y * coarse.matrix.width + x] = mean({fine.mask, fine.matrix.width}, 2 * x, 2 * y);
    coarse.live[y * coarse.matrix.width + x] = mean({fine.live, fine.matrix.width}, 2 * x, 2 * y);
  }

  TACTUS_PORTABLE static float mean(const Plane& image, int x, int y) {
    return (image(x, y) + image(x + 1, y) + image(x, y + 1) + image(x + 1, y + 1)) / 4;
  }
};

/// A Gauss-Newton step for live(x + shift) = mask(x) + dose change, in which vessels are outliers. Slopes are
/// the mask's, whose noise the live frame does not share, so noise does not draw the shift to half pixels.
struct RefineShift {
  enum Sum { kXx, kXy, kYy, kX, kY, kWeight, kMisfitX, kMisfitY, kMisfit, kMisfitSquared, kSums };

  PyramidLevel level;
  SampleGrid grid;
  float most_shift;
  float most_step;  ///< in pixels of the level; 0 finds only the change of dose
  const FrameState* frame;
  MaskState* state;

  TACTUS_PORTABLE Sums<kSums> operator()(int sample) const {
    const int x = grid.x_of(sample);
    const int y = grid.y_of(sample);
    const float live_x = x + state->shift_x / level.binning;
    const float live_y = y + state->shift_y / level.binning;
    if (!is_inside(x, y) || !is_inside(live_x, live_y)) return {};

    const Plane mask{level.mask, level.matrix.width};
    const float slope_x = (mask(x + 1, y) - mask(x - 1, y)) / 2;
    const float slope_y = (mask(x, y + 1) - mask(x, y - 1)) / 2;
    const float misfit = interpolate_live(live_x, live_y) - mask(x, y) - state->dose_change;
    const float steepness = squared(slope_x) + squared(slope_y);
    // An edge that is out of place by a part of a pixel is no outlier. A steep one has no more say than
    // others.
    const float tolerance = state->tolerance + 0.1F * steepness;
    constexpr float kSteep = 0.01F;
    const float w = squared(tolerance / (tolerance + squared(misfit))) * kSteep / (kSteep + steepness);
    if (!(w > 0)) return {};
    return {w * slope_x * slope_x, w * slope_x * slope_y, w * slope_y * slope_y,
            w * slope_x,           w * slope_y,           w,
            w * misfit * slope_x,  w * misfit * slope_y,  w * misfit,
            w * misfit * misfit};
  }

  TACTUS_PORTABLE void finish(const Sums<kSums>& sums) const {
    const float* sum = sums.value;
    if (frame->is_void || !state->is_complete || !(sum[kWeight] > 0)) return;
    // Taking the means out solves for the change of dose.
    const auto centred = [&](Sum product, Sum a, Sum b) {
      return (sum[product] - sum[a] * sum[b] / sum[kWeight]) / sum[kWeight];
    };
    const float damping =
        0.01F * (centred(kXx, kX, kX) + centred(kYy, kY, kY)) + 1e-9F;  // for parallel edges
    const float xx = centred(kXx, kX, kX) + damping;
    const float yy = centred(kYy, kY, kY) + damping;
    const float xy = centred(kXy, kX, kY);
    const float misfit_x = centred(kMisfitX, kMisfit, kX);
    const float misfit_y = centred(kMisfitY, kMisfit, kY);
    const float step_x =
        clamped((xy * misfit_y - yy * misfit_x) / (xx * yy - xy * xy), -most_step, most_step);
    const float step_y =
        clamped((xy * misfit_x - xx * misfit_y) / (xx * yy - xy * xy), -most_step, most_step);

    MaskState next = *state;
    if (most_step > 0) {
      next.shift_x = clamped(next.shift_x + step_x * level.binning, -most_shift, most_shift);
      next.shift_y = clamped(next.shift_y + step_y * level.binning, -most_shift, most_shift);
    }
    next.dose_change += (sum[kMisfit] + step_x * sum[kX] + step_y * sum[kY]) / sum[kWeight];
    next.tolerance = larger(9 * sum[kMisfitSquared] / sum[kWeight], 1e-5F);
    *state = next;
  }

  TACTUS_PORTABLE bool is_inside(float x, float y) const {
    return x >= 1 && y >= 1 && x < level.matrix.width - 1 && y < level.matrix.height - 1;
  }

  TACTUS_PORTABLE float interpolate_live(float x, float y) const {
    const Plane live{level.live, level.matrix.width};
    const int left = static_cast<int>(x);
    const int top = static_cast<int>(y);
    const auto row = [&](int index) {
      return live(left, index) + (x - left) * (live(left + 1, index) - live(left, index));
    };
    return row(top) + (y - top) * (row(top + 1) - row(top));
  }
};

/// The mask's shift as whole pixels, the Catmull-Rom weights for the rest, and the factor for its dose.
struct MaskResampling {
  int whole[2];
  float weights[2][4];
  float dose;
};

struct PlanResampling {
  const MaskState* state;
  bool matches_dose;
  MaskResampling* resampling;

  TACTUS_PORTABLE void operator()(int axis) const {
    const float position = axis == 0 ? -state->shift_x : -state->shift_y;
    const float t = position - floorf(position);
    resampling->whole[axis] = static_cast<int>(floorf(position));
    float* weights = resampling->weights[axis];
    weights[0] = t * ((2 - t) * t - 1) / 2;
    weights[1] = (t * t * (3 * t - 5) + 2) / 2;
    weights[2] = t * ((4 - 3 * t) * t + 1) / 2;
    weights[3] = t * t * (t - 1) / 2;
    if (axis == 0) resampling->dose = matches_dose ? exp2f(state->dose_change) : 1;
  }
};

struct ShiftedByWholePixels {
  Plane image;
  Extent matrix;
  const MaskResampling* resampling;

  TACTUS_PORTABLE float operator()(int x, int y) const {
    return image(clamped(x + resampling->whole[0], 0, matrix.width - 1),
                 clamped(y + resampling->whole[1], 0, matrix.height - 1));
  }
};

template <int Axis>
struct ShiftByTheRest {
  static constexpr int kReachX = Axis == 0 ? 2 : 0;
  static constexpr int kReachY = Axis == 1 ? 2 : 0;

  const MaskResampling* resampling;

  template <class At>
  TACTUS_PORTABLE float operator()(const At& at, int /*x*/, int /*y*/) const {
    float sum = 0;
    TACTUS_UNROLL
    for (int step = -1; step <= 2; ++step) {
      sum += resampling->weights[Axis][step + 1] * at(Axis == 0 ? step : 0, Axis == 1 ? step : 0);
    }
    return sum;
  }
};

using ShiftedMask = Filtered<Filtered<ShiftedByWholePixels, ShiftByTheRest<0>>, ShiftByTheRest<1>>;

/// Takes the shifted mask's pixels. Behind the collimator, where there is only noise, the ratio is 1.
struct DivideByMask {
  Plane live;
  Plane unshifted_mask;
  const MaskResampling* resampling;
  const MaskState* state;
  float shutter_below;  ///< is a share of the mask's level
  StorePixel store;

  TACTUS_PORTABLE void operator()(int x, int y, float mask) const {
    const float shutter = larger(shutter_below * state->mask_level, 1e-12F);
    const float ratio = live(x, y) / (larger(mask, shutter) * resampling->dose);
    store(x, y, smaller(mask, unshifted_mask(x, y)) > shutter ? ratio : 1);
  }
};

struct RoadmapState {
  int keeps_map;  ///< whether this frame stays out of the map
  int is_complete;
  int frames;  ///< counts the frames in the map

  float peak_opacity;
};

/// The map takes frames until the contrast agent has half washed out, or for a given number of them.
struct WatchOpacity {
  Plane ratio;
  SampleGrid grid;
  float faintest_vessel;
  int fill_frames;  ///< 0 goes by the washout
  const FrameState* frame;
  const MaskState* mask;
  RoadmapState* state;

  TACTUS_PORTABLE Sums<2> operator()(int sample) const {
    // Noise and edges that are out of place brighten as much as they darken, and cancel.
    const float darkening =
        clamped(-0.693F * octaves(ratio(grid.x_of(sample), grid.y_of(sample))), -0.5F, 0.5F);
    const float opacity = darkening - clamped(darkening, -faintest_vessel, faintest_vessel);
    return {opacity, squared(opacity)};
  }

  TACTUS_PORTABLE void finish(const Sums<2>& sums) const {
    RoadmapState next = *state;
    next.keeps_map = frame->is_void || !mask->is_complete || next.is_complete;
    if (!next.keeps_map) {
      constexpr int kMostFrames = 150;
      const float opacity = sums.value[0];
      const bool is_beyond_chance = opacity > 5 * sqrtf(sums.value[1]) && opacity > 1e-4F * grid.count();
      if (is_beyond_chance) next.peak_opacity = larger(next.peak_opacity, opacity);
      const bool has_washed_out = next.peak_opacity > 0 && opacity < next.peak_opacity / 2;
      ++next.frames;
      next.is_complete =
          fill_frames > 0 ? next.frames == fill_frames : has_washed_out || next.frames == kMostFrames;
    }
    *state = next;
  }
};

struct LocalMean {
  static constexpr int kReachX = 1;
  static constexpr int kReachY = 1;

  template <class At>
  TACTUS_PORTABLE float operator()(const At& at, int /*x*/, int /*y*/) const {
    return mean_of_3x3(at);
  }
};

/// The map is the greatest share of the radiation that the contrast agent has taken from each pixel.
struct KeepPeakOpacity {
  float* map;
  int width;

  TACTUS_PORTABLE void operator()(int x, int y, float ratio) const {
    map[y * width + x] = larger(map[y * width + x], 1 - ratio);
  }
};

/// Vessels are drawn bright, so that a wire in them stays dark.
struct OverlayVessels {
  Plane map;
  float faintest_vessel;
  float brightness;
  StorePixel store;

  TACTUS_PORTABLE void operator()(int x, int y, float live) const {
    // The peak of noise is cut off, with a ramp that gives clear vessels their full opacity back.
    const float opacity = map(x, y) * clamped(map(x, y) / faintest_vessel - 1, 0.0F, 1.0F);
    store(x, y, live * (1 + brightness * opacity / (1 - smaller(opacity, 0.75F))));
  }
};

}  // namespace tactus
