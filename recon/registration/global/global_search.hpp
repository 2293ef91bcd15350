// The search for a pose that needs no start.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "recon/registration/levels.hpp"
#include "recon/registration/matcher.hpp"

namespace tactus::registration {

/// The most device memory that `propose_poses` takes besides the matcher's.
inline constexpr std::size_t kGlobalSearchBytes = 6 << 20;

/// Tries the CT's edges in each view at every rotation, place and size, and then the best fits in the other
/// view, at every depth. Returns rough poses that differ, with the best first. `views` are one or
/// two, made for the search. `after_step` may throw to end the search.
std::vector<Transform> propose_poses(Matcher& matcher, const LevelPlan& plan, const Search& search,
                                     std::span<const View> views, const std::function<void()>& after_step);

}  // namespace tactus::registration
