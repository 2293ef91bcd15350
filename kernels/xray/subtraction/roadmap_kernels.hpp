// The map of the vessels. It lies where the anatomy was in the mask, and is moved onto each live frame.
#pragma once

#include "kernels/image/image_expression.hpp"
#include "kernels/xray/frame_state.hpp"
#include "kernels/xray/subtraction/field_edge.hpp"
#include "kernels/xray/subtraction/states.hpp"

namespace tactus {

TACTUS_PORTABLE bool is_hidden(RoadmapStatus status) { return status >= RoadmapStatus::kMisfit; }

TACTUS_PORTABLE bool has_moved_sideways(const RoadmapState& map) {
  return map.sideways > 0.06F * map.squared_opacity;
}

/// Decides whether the map can be trusted, and whether the frame enters it. A new mask begins a new map.
struct AdvanceRoadmap {
  const FrameState* frame;
  const MaskState* mask;
  const MaskMatch* match;
  RoadmapState* state;

  TACTUS_PORTABLE void operator()(int /*only*/) const {
    RoadmapState next = mask->takes_frame ? RoadmapState{} : *state;
    next.hidden_frames = state->hidden_frames;
    next.status = frame->is_void ? state->status : status_of(next);
    const bool is_usable = !frame->is_void && mask->is_complete;
    next.is_hidden = is_hidden(next.status);
    next.shows_one_phase = next.vessels_move && !next.is_hidden;
    next.takes_frame = is_usable && !next.is_complete && !next.is_hidden;
    next.hidden_frames += is_usable && next.is_hidden;
    *state = next;
  }

  TACTUS_PORTABLE RoadmapStatus status_of(const RoadmapState& map) const {
    if (!mask->is_complete) return RoadmapStatus::kTakingMask;
    if (mask->has_turned) return RoadmapStatus::kTurned;
    // A hidden map needs more to come back, so that it does not flicker.
    const float margin = is_hidden(map.status) ? 0.05F : 0;
    if (match->overlap < 0.55F + margin) return RoadmapStatus::kOutOfReach;
    // Over a beating heart, layers of anatomy slide on each other, and no warp fits them all.
    const bool beats = map.is_complete ? map.vessels_move != 0 : has_moved_sideways(map);
    if (match->agreement < (beats ? 0.25F : 0.5F) + margin) return RoadmapStatus::kMisfit;
    if (!map.is_complete) return RoadmapStatus::kFilling;
    return map.vessels_move ? RoadmapStatus::kOnePhase : RoadmapStatus::kShown;
  }
};

/// The share of the radiation that each pixel of the mask has lost in the live frame. Only a pixel that
/// one of the two does not show gets exactly 0.
struct OpacityInMask {
  CubicSampler live;
  Plane mask;
  MotionGrid motion;
  const FieldEdge* edge;
  const MaskState* state;
  const MaskMatch* match;
  float shutter_below;  ///< is a share of the mask's level

  TACTUS_PORTABLE float operator()(int x, int y) const {
    // The field belongs to the live frame's pixels. It is smooth, so two steps invert it.
    const Displacement guess = motion.at(x - match->moved.x, y - match->moved.y);
    const Displacement moved = motion.extrapolated_at(x - guess.x, y - guess.y);
    const float shutter = larger(shutter_below * state->level, 1e-12F);
    const float ratio = live(x, y, {-moved.x, -moved.y}) / (larger(mask(x, y), shutter) * match->dose);
    const int signs = static_cast<int>(mask(x, y) > shutter) + edge->contains(live.matrix, x, y) +
                      edge->contains(live.matrix, x - moved.x, y - moved.y);
    return signs == 3 ? 1 - ratio + 1e-9F : 0;
  }
};

/// A pixel beside one that is not shown counts as not shown either.
struct LocalMean {
  static constexpr int kReachX = 1;
  static constexpr int kReachY = 1;

  template <class At>
  TACTUS_PORTABLE float operator()(const At& at, int /*x*/, int /*y*/) const {
    const float least =
        smaller(smaller(fabsf(at(-1, -1)), fabsf(at(1, -1))), smaller(fabsf(at(-1, 1)), fabsf(at(1, 1))));
    const float mean = mean_of_3x3(at);
    return least == 0 ? 0 : mean;
  }
};

struct OpacityImage {
  Plane pixels;
  Extent matrix;
  Plane mask;
  const MaskState* mask_state;
  float faintest_vessel;

  TACTUS_PORTABLE float at(int x, int y) const {
    return pixels(clamped(x, 0, matrix.width - 1), clamped(y, 0, matrix.height - 1));
  }

  /// Returns the noise at a pixel, as a multiple of that at the mask's level.
  TACTUS_PORTABLE float noise_factor(int x, int y) const {
    return sqrtf(mask_state->level / larger(mask(x, y), 1e-3F * mask_state->level + 1e-20F));
  }

  TACTUS_PORTABLE float threshold(int x, int y, float noise) const {
    return larger(faintest_vessel, 3.5F * noise * noise_factor(x, y));
  }

  /// Returns the part of the opacity, times `sign`, that stands out on both sides in some direction. A vessel
  /// does, and the edge of a heart or a diaphragm that is out of place does not. A side beyond the field
  /// proves nothing.
  TACTUS_PORTABLE float thin_part(int x, int y, float sign) const {
    const int far = larger(larger(matrix.width, matrix.height) / 28, 3);
    const int slant = far * 5 / 7;
    const auto sides = [&](int dx, int dy) TACTUS_INLINE_LAMBDA {
      const float ahead = at(x + dx, y + dy);
      const float behind = at(x - dx, y - dy);
      return ahead == 0 || behind == 0 ? 1e3F : larger(sign * ahead, sign * behind);
    };
    const float around =
        smaller(smaller(sides(far, 0), sides(0, far)), smaller(sides(slant, slant), sides(slant, -slant)));
    return larger(sign * pixels(x, y) - larger(around, 0.0F), 0.0F);
  }
};

struct SampleOpacity {
  OpacityImage opacity;
  SampleGrid grid;
  const RoadmapState* state;
  OpacitySample* samples;

  TACTUS_PORTABLE void operator()(int column, int row) const {
    constexpr int kBeyondBlurPx = 5;
    const int x = grid.x(column);
    const int y = grid.y(row);
    const float value = opacity.pixels(x, y);
    const float sign = value < 0 ? -1 : 1;
    const float threshold = opacity.threshold(x, y, state->noise);
    const float whole = sign * clamped(sign * value - threshold, 0.0F, 0.4F);
    const float thin = sign * clamped(opacity.thin_part(x, y, sign) - threshold, 0.0F, 0.4F);
    // The mean difference of two normal values is 1.13 standard deviations. The limit keeps edges out of it.
    const float noise =
        fabsf(opacity.at(x + kBeyondBlurPx, y) - value) / (1.13F * opacity.noise_factor(x, y));
    const float most_noise = state->frames == 0 ? 1 : 3 * state->noise + 1e-3F;
    OpacitySample& sample = samples[row * grid.cells.width + column];
    const float before = state->frames == 0 ? thin : sample.thin;
    sample = {whole, thin, larger(thin, 0.0F) - larger(before, 0.0F),
              value == 0 ? NAN : smaller(noise, most_noise)};
  }
};

/// Follows the injection, block by block of samples. Agent that flows leaves one block and enters another,
/// while a vessel that moves aside darkens and brightens the same block.
struct WatchInjection {
  static constexpr int kBlockSide = 12;
  enum Sum { kDark, kBright, kThinDark, kThinBright, kGain, kLoss, kNoise, kSeen, kSideways, kSums };

  const OpacitySample* samples;
  Extent cells;
  int fill_frames;  ///< 0 goes by the washout
  RoadmapState* state;

  TACTUS_PORTABLE int blocks_across() const { return divide_up(cells.width, kBlockSide); }
  TACTUS_PORTABLE int blocks() const { return blocks_across() * divide_up(cells.height, kBlockSide); }

  TACTUS_PORTABLE Sums<kSums> operator()(int block) const {
    const int left = block % blocks_across() * kBlockSide;
    const int top = block / blocks_across() * kBlockSide;
    Sums<kSums> sums{};
    for (int row = top; row < smaller(top + kBlockSide, cells.height); ++row) {
      TACTUS_UNROLL
      for (int i = 0; i < kBlockSide; ++i) {
        const OpacitySample sample = samples[row * cells.width + smaller(left + i, cells.width - 1)];
        const bool is_seen = sample.noise >= 0;
        sums += {larger(sample.whole, 0.0F), larger(-sample.whole, 0.0F), larger(sample.thin, 0.0F),
                 larger(-sample.thin, 0.0F), larger(sample.gain, 0.0F),   larger(-sample.gain, 0.0F),
                 is_seen ? sample.noise : 0, is_seen ? 1.0F : 0.0F,       0};
      }
    }
    sums.value[kSideways] = smaller(sums.value[kGain], sums.value[kLoss]);
    return sums;
  }

  TACTUS_PORTABLE void finish(const Sums<kSums>& sums) const {
    constexpr int kMostFrames = 150;
    constexpr int kFramesOfBeat = 15;
    const float* sum = sums.value;
    RoadmapState next = *state;
    ++next.frames;
    next.noise += (sum[kNoise] / larger(sum[kSeen], 1.0F) - next.noise) / smaller(next.frames, 3);
    next.sideways += sum[kSideways] * sum[kThinDark];
    next.squared_opacity += squared(sum[kThinDark]);

    // Noise and anatomy that is out of place brighten about as much as they darken.
    const float whole = sum[kDark] - sum[kBright];
    const float thin = sum[kThinDark] - sum[kThinBright];
    const float least = 1e-4F * cells.area();
    if (whole > larger(sum[kBright], least)) next.peak_opacity = larger(next.peak_opacity, whole);
    if (thin > larger(sum[kThinBright], least)) next.peak_thin_opacity = larger(next.peak_thin_opacity, thin);
    next.is_fullest = next.frames == 1 || thin > next.fullest_opacity;
    if (next.is_fullest) next.fullest_opacity = thin;

    // A catheter that whips in a wide vessel must not take that off the map.
    next.vessels_move = has_moved_sideways(next) && next.fullest_opacity > 0.2F * next.peak_opacity;
    next.shows_one_phase = next.vessels_move;

    const float peak = next.vessels_move ? next.peak_thin_opacity : next.peak_opacity;
    const bool has_faded = peak > 0 && (next.vessels_move ? thin : whole) < peak / 2;
    next.faded_frames = has_faded ? next.faded_frames + 1 : 0;
    const bool has_washed_out = next.faded_frames >= (next.vessels_move ? kFramesOfBeat : 1);
    next.is_complete =
        fill_frames > 0 ? next.frames == fill_frames : has_washed_out || next.frames == kMostFrames;
    *state = next;
  }
};

/// Still vessels get each pixel's greatest opacity, so the agent need not fill them all at once. That would
/// smear beating ones, which get the opacity of the fullest frame.
struct UpdateMap {
  OpacityImage opacity;
  const RoadmapState* state;
  float* peaks;
  float* fullest;
  float* map;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const int pixel = y * opacity.matrix.width + x;
    const float old_peak = peaks[pixel];
    const float old_thin = fullest[pixel];
    const float new_thin = opacity.thin_part(x, y, 1);
    const float peak = larger(state->frames == 1 ? 0 : old_peak, opacity.pixels(x, y));
    const float thin = state->is_fullest ? new_thin : old_thin;
    peaks[pixel] = peak;
    fullest[pixel] = thin;
    // Noise is cut off, with a ramp that gives clear vessels their full opacity back.
    const float value = state->vessels_move ? thin : peak;
    // One frame has fewer outliers than the peak of many.
    const float excess =
        value - opacity.threshold(x, y, state->vessels_move ? 0.7F * state->noise : state->noise);
    map[pixel] = value * clamped(excess / opacity.faintest_vessel, 0.0F, 1.0F);
  }
};

/// Vessels are drawn bright, so that a wire in them stays dark.
struct LiveWithVessels {
  Plane live;
  Plane map;
  Extent matrix;
  MotionGrid motion;
  const RoadmapState* state;
  float brightness;

  TACTUS_PORTABLE float operator()(int x, int y) const {
    const Displacement moved = motion.extrapolated_at(x, y);
    const float was_x = clamped(x + moved.x, 0.0F, matrix.width - 1.0F);
    const float was_y = clamped(y + moved.y, 0.0F, matrix.height - 1.0F);
    const int left = static_cast<int>(was_x);
    const int top = static_cast<int>(was_y);
    const int right = smaller(left + 1, matrix.width - 1);
    const auto in_row = [&](int row) TACTUS_INLINE_LAMBDA {
      return map(left, row) + (was_x - left) * (map(right, row) - map(left, row));
    };
    const float upper = in_row(top);
    const float inside = larger(1 - fabsf(x + moved.x - was_x) - fabsf(y + moved.y - was_y), 0.0F);
    const float opacity =
        inside * (upper + (was_y - top) * (in_row(smaller(top + 1, matrix.height - 1)) - upper));
    const int frames = state->frames;
    const float gain = state->is_hidden ? 0 : smaller(frames, 1) * brightness;
    return live(x, y) * (1 + gain * opacity / (1 - smaller(opacity, 0.75F)));
  }
};

}  // namespace tactus
