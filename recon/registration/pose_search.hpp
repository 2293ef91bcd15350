// One registration, from its start to its verdict.
#pragma once

#include "recon/registration/levels.hpp"
#include "recon/registration/matcher.hpp"
#include "recon/registration/registration.hpp"

namespace tactus::registration {

enum class Finish {
  kPolished,
  kQuick,  ///< ends at the level that is judged
};

/// As `register_volume`, with a matcher that may already hold the CT.
Result search_pose(Matcher& matcher, const Problem& problem, const Options& options, Finish finish,
                   const Progress& progress);

}  // namespace tactus::registration
