// Which views of a scan count, and at what dose each was taken. See docs/tomography.md.
#pragma once

#include <span>

#include "recon/tomo/levels/view_levels.hpp"
#include "recon/tomo/problem.hpp"

namespace tactus::tomo {

/// A view that is darker than this share of the one before it has been blocked, or has misfired.
inline constexpr float kBlockedShare = 0.1F;

struct Exposures {
  std::vector<int> void_views;  ///< blank or blocked, in order
  std::vector<float> air;       ///< has the level of air in each of the other views

  /// Call it only for a scan that has void views.
  std::string warning() const;
};

/// `levels` are those of all views. Throws Error if all are blank, or if the level of air is unknown.
Exposures find_exposures(std::span<const ViewLevels> levels, const Problem& problem, const Options& options);

}  // namespace tactus::tomo
