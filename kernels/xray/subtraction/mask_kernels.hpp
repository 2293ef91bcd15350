// Subtraction of a mask. Images stay transmissions: dividing by the mask is subtracting its logarithm.
#pragma once

#include "kernels/image/image_expression.hpp"
#include "kernels/math/fast_math.hpp"
#include "kernels/xray/frame_state.hpp"
#include "kernels/xray/subtraction/field_edge.hpp"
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
      next.view = frame->view;
    }
    next.has_turned = !frame->view.is_like(next.view);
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

/// The moved anatomy, behind the collimator's shadow. Deep in that shadow, nothing moves.
struct MovedMask {
  Plane mask;
  CubicSampler anatomy;
  MotionGrid motion;
  const FieldEdge* edge;

  TACTUS_PORTABLE float operator()(int x, int y) const {
    const float shadow = quotient(mask(x, y), larger(anatomy.pixels[y * mask.width + x], 1e-20F));
    const float share = clamped((edge->open_share(x, y) - 0.88F) * (1 / 0.08F), 0.0F, 1.0F);
    const Displacement moved = motion.extrapolated_at(x, y);
    return shadow * anatomy(x, y, {share * moved.x, share * moved.y});
  }
};

/// A ratio is noisier where the anatomy is dark. Its noise model is that of a pixel this much darker than the
/// frame's level, so that the variances of brighter ones are shares of it.
inline constexpr float kNoisiestLevel = 0.005F;

/// Gives the stages after the subtraction the state of a frame whose level is 1.
struct DescribeRatio {
  const FrameState* frame;
  FrameState* ratio;

  TACTUS_PORTABLE void operator()(int /*only*/) const {
    FrameState next = *frame;
    const float scale = 2 / larger(kNoisiestLevel * frame->level, 1e-20F);
    next.quantum *= scale;
    next.measured_quantum *= scale;
    next.take_level({false, 1, 1});
    *ratio = next;
  }
};

/// Takes the moved mask's pixels. Behind the collimator, where there is only noise, the ratio is 1.
struct DivideByMask {
  Plane live;
  const float* live_variances;  ///< are shares of one frame's; null stands for 1
  Plane unmoved_mask;
  const FrameState* frame;
  const MaskState* state;
  const MaskMatch* match;
  float shutter_below;  ///< is a share of the mask's level
  StorePixel ratios;
  StorePixel variances;

  TACTUS_PORTABLE void operator()(int x, int y, float mask) const {
    const float shutter = larger(shutter_below * state->level, 1e-12F);
    const float inverse = quotient(1, larger(mask, shutter) * match->dose);
    const float ratio = live(x, y) * inverse;
    ratios(x, y, smaller(mask, unmoved_mask(x, y)) > shutter ? ratio : 1);
    const float of_live = live_variances == nullptr ? 1 : smaller(live_variances[y * live.width + x], 1.0F);
    const float of_mask = quotient(match->dose, larger(state->frames, 1));
    variances(x, y, (of_live + of_mask) / 2 * kNoisiestLevel * frame->level * inverse);
  }
};

}  // namespace tactus
