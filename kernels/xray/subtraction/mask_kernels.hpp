// Subtraction of a mask. Images stay transmissions: dividing by the mask is subtracting its logarithm.
#pragma once

#include "kernels/image/image_expression.hpp"
#include "kernels/xray/frame_state.hpp"
#include "kernels/xray/subtraction/states.hpp"

namespace tactus {

struct AdvanceMask {
  const FrameState* frame;
  int mask_frames;
  bool takes_named_masks;
  int request;
  MaskState* state;

  TACTUS_PORTABLE void operator()(int /*only*/) const {
    MaskState next = *state;
    if (next.request != request) {
      next.request = request;
      next.first_frame = larger(next.first_frame, frame->usable_frames - (frame->is_void ? 0 : 1));
      next.named_frames = 0;
    }
    const bool is_named = takes_named_masks && frame->is_mask && frame->has_signal;
    if (is_named && !next.is_naming) next.named_frames = 0;
    next.is_naming = is_named || (next.is_naming && frame->is_mask);
    next.named_frames += is_named;

    const int number = frame->usable_frames - next.first_frame;
    next.is_complete = next.named_frames > 0 || number > mask_frames;
    next.takes_frame = is_named || !(frame->is_void || next.is_complete);
    if (next.takes_frame) {
      next.frames = larger(is_named ? next.named_frames : number, 1);
      next.level += (frame->level - next.level) / next.frames;
    }
    // CARM-VIEW
    *state = next;
  }
};

struct AverageIntoMask {
  const MaskState* state;
  float* mask;
  int width;

  TACTUS_PORTABLE void operator()(int x, int y, float value) const {
    const float gain = 1.0F / state->frames;
    mask[y * width + x] = (1 - gain) * mask[y * width + x] + gain * value;
  }
};

/// The live frame over the moved anatomy and the collimator's shadow. Behind the collimator, where there is
/// only noise, the ratio is 1.
struct RatioToMask {
  Plane live;
  Plane mask;
  CubicSampler anatomy;
  MotionGrid motion;
  const MaskState* state;
  const MaskMatch* match;
  float shutter_below;  ///< is a share of the mask's level

  TACTUS_PORTABLE float operator()(int x, int y) const {
    const float shutter = larger(shutter_below * state->level, 1e-12F);
    const float shadow = mask(x, y) / larger(anatomy.pixels[y * mask.width + x], shutter);
    const float moved = shadow * anatomy(x, y, motion.extrapolated_at(x, y));
    const float ratio = live(x, y) / (larger(moved, shutter) * match->dose);
    return smaller(moved, mask(x, y)) > shutter ? ratio : 1;
  }
};

}  // namespace tactus
