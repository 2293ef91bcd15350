#pragma once

#include "io/scan.hpp"

namespace tactus::tools {

/// Says where a frame lies, and how large the body is there.
struct Steering {
  float height_mm = 0;
  float degrees = 0;
  float body_scale = 1;
};

/// Each plane is new. In every other one, the body overhangs the image.
inline Steering jump_to_plane(int plane) {
  return {40.0F * plane, 35.0F * plane, plane % 2 == 0 ? 1 : 1.25F};
}

/// The phantom stays as it is, and its frames' headers tilt and move.
inline void steer(io::KspaceFrame& frame, const Steering& steering) {
  const Complex tilt = phasor(steering.degrees / 360);
  frame.label.geometry = {.position_mm = {0, 0, steering.height_mm},
                          .phase_direction = {0, tilt.re, tilt.im},
                          .slice_direction = {0, -tilt.im, tilt.re}};
  for (KPoint& k : frame.kspace.trajectory) k = {k.x / steering.body_scale, k.y / steering.body_scale};
}

}  // namespace tactus::tools
