// What subtraction and the roadmap keep on the device from frame to frame.
#pragma once

#include "kernels/sums.hpp"
#include "kernels/xray/frame_state.hpp"
#include "kernels/xray/motion/motion_grid.hpp"
#include "kernels/xray/subtraction/roadmap_status.hpp"

namespace tactus {

struct MaskState {
  int takes_frame;  ///< whether this frame enters the mask
  int frames;       ///< are in the mask
  int is_complete;
  int first_frame;   ///< is how many usable frames came before the mask
  int request;       ///< is the setting whose change asks for a new mask
  int named_frames;  ///< in the mask, of those that the input names
  int is_naming;     ///< whether a mask of the input's has begun since the last image
  CarmView view;     ///< is that of its last frame
  int has_turned;    ///< whether the C-arm stands otherwise than for the mask
  float level;       ///< FrameState::level, of the mask
};

/// How the moved mask compares with the live frame.
struct MaskMatch {
  float dose;          ///< is the frame's, as a multiple of the mask's
  Displacement moved;  ///< is the mean over the open field
  float overlap;       ///< is the share of the open field that the mask has seen
  float agreement;     ///< is the share of the mask's detail that the frame shows too
  int is_outdated;     ///< whether the C-arm has turned, and the warp does not make up for that
  int outdated_frames;
};

struct MatchSample {
  enum Sum { kOpen, kSeen, kMovedX, kMovedY, kVotes, kAgreement, kSums };

  float change;  ///< is in octaves; NaN if either image is dark here
  Sums<kSums> terms;
};

/// Opacities beyond the threshold of a vessel. Those of a pixel that has become brighter are negative.
struct OpacitySample {
  float whole;
  float thin;
  float gain;  ///< is the rise in darkening since the last frame
  float noise;
};

struct RoadmapState {
  RoadmapStatus status;
  int takes_frame;  ///< whether this frame enters the map
  int frames;       ///< are in the map
  int is_complete;
  int is_hidden;
  int hidden_frames;
  float noise;  ///< is the opacity's standard deviation at the mask's level

  // Opacities are sums over the samples.
  float peak_opacity;
  float peak_thin_opacity;
  float fullest_opacity;
  int is_fullest;    ///< whether no earlier frame had more agent in thin vessels
  int faded_frames;  ///< in a row
  float sideways;    ///< sums the opacity that has moved aside, times each frame's opacity
  float squared_opacity;
  int vessels_move;
  int shows_one_phase;
};

}  // namespace tactus
