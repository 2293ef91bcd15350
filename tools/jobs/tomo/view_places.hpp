// Where views were lost, or have changed places, on their way from the detector.
// See docs/wire-protocol.md.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "io/scan.hpp"

namespace tactus::tools {

/// Returns the place in the geometry of each of at most `expected` views, or nothing if the counters show
/// nothing amiss or do not tell.
std::optional<std::vector<int>> places_of_views(std::span<const io::SenderCounters> views, int expected);

/// Moves each view to its place. Blank ones fill the rest, so that the reconstruction leaves both out alike.
template <class View>
void place_views(std::span<const int> places, std::size_t expected, const View& blank,
                 std::vector<View>& views) {
  std::vector<std::optional<View>> placed(expected);
  for (std::size_t view = 0; view < views.size(); ++view) placed.at(places[view]) = std::move(views[view]);
  views.clear();
  for (std::optional<View>& view : placed) views.push_back(std::move(view).value_or(blank));
}

}  // namespace tactus::tools
