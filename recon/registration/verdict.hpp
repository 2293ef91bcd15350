// Whether a pose can be believed. See docs/registration.md.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "recon/registration/edge_fit.hpp"
#include "recon/registration/pose_optimizer.hpp"

namespace tactus::registration {

/// The best pose at the level that is judged, and what speaks for and against it.
struct Evidence {
  PoseOptimizer best;         ///< has made full surveys
  std::vector<EdgeFit> fits;  ///< one for each view
  // These are shares of the best pose's similarity, and are known after a global search.
  std::optional<double> rival = {};    ///< of the best pose that looks different
  double rival_mm = 0;                 ///< how far off it looks
  std::optional<double> swapped = {};  ///< of the best pose if two views change places
  bool looks_inverted = false;
  bool is_near_start = false;
  bool has_depth = false;  ///< whether the views' beams cross

  double least_agreement() const;
  double least_alignment() const;
  bool looks_swapped() const { return swapped.value_or(0) > 0.995; }
};

/// Returns why the pose cannot be believed, or nothing. Unless `needs_depth`, it need only be right as the
/// views see it.
std::string objection_to(const Evidence& evidence, std::span<const View> views, bool needs_depth);

/// How far off a pose may be that is right as the views see it, in the direction that they fix least.
double depth_error_mm(const Evidence& evidence, std::span<const View> views);

}  // namespace tactus::registration
