#pragma once

#include <array>
#include <string_view>

namespace tactus {

/// Whether an image shows a vessel map, or why it does not.
enum class RoadmapStatus : int {
  kNone,  ///< the protocol has no roadmap
  kTakingMask,
  kFilling,
  kShown,
  kOnePhase,  ///< shown, but the vessels beat, and the map has one moment of that
  kMisfit,
  kOutOfReach,
  kTurned,
};

/// These are the values of the attribute Roadmap, in the order of the statuses.
inline constexpr std::array<std::string_view, 8> kRoadmapStatusNames{
    "", "mask", "filling", "shown", "one-phase", "hidden-misfit", "hidden-out-of-reach", "hidden-turned"};

constexpr std::string_view name_of(RoadmapStatus status) {
  return kRoadmapStatusNames[static_cast<int>(status)];
}

/// An unknown name counts as no roadmap.
constexpr RoadmapStatus roadmap_status_named(std::string_view name) {
  for (int status = 0; const std::string_view known : kRoadmapStatusNames) {
    if (name == known) return static_cast<RoadmapStatus>(status);
    ++status;
  }
  return RoadmapStatus::kNone;
}

}  // namespace tactus
