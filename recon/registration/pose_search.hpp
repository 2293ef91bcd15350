// One registration, from its start to its verdict.
#pragma once

#include "recon/registration/levels.hpp"
#include "recon/registration/matcher.hpp"
#include "recon/registration/registration.hpp"

namespace tactus::registration {

enum class Purpose {
  kPose,
  kOverlay,  ///< wants speed, and a pose that is right as the views see it, whatever its depth
};

/// As `register_volume`, with a matcher that may already hold the CT.
Result search_pose(Matcher& matcher, const Problem& problem, const Options& options, Purpose purpose,
                   const Progress& progress);

}  // namespace tactus::registration
