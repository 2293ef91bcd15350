#include "tools/jobs/tomo/view_places.hpp"

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>

namespace tactus::tools {
namespace {

struct Numbering {
  int lowest = 0;
  int usual_first = 0;
  std::vector<int> places;  ///< from 0
  int span = 0;             ///< from the first place to the last
  int distinct = 0;
};

Numbering numbering_by(std::span<const io::SenderCounters> views, int io::SenderCounters::*counter,
                       int usual_first) {
  std::vector<int> places{views.front().*counter};
  for (std::size_t view = 1; view < views.size(); ++view)  // The counter wraps.
    places.push_back(places.back() +
                     static_cast<std::int16_t>(views[view].*counter - views[view - 1].*counter));
  const auto [lowest, highest] = std::ranges::minmax(places);
  for (int& place : places) place -= lowest;
  const auto distinct = static_cast<int>(std::set(places.begin(), places.end()).size());
  return {lowest, usual_first, std::move(places), highest - lowest + 1, distinct};
}

}  // namespace

std::optional<std::vector<int>> places_of_views(std::span<const io::SenderCounters> views, int expected) {
  const auto received = static_cast<int>(views.size());
  if (received < 2 || received > expected) return std::nullopt;
  std::vector numberings{numbering_by(views, &io::SenderCounters::repetition, 0),
                         numbering_by(views, &io::SenderCounters::image_index, 1)};
  // A counter that mostly repeats itself counts something else.
  std::erase_if(numberings, [&](const Numbering& one) { return 2 * one.distinct <= received; });
  for (const Numbering& one : numberings) {
    if (one.span == expected && (one.distinct < expected || !std::ranges::is_sorted(one.places)))
      return one.places;
  }
  if (received == expected) return std::nullopt;
  const bool has_first =
      std::ranges::any_of(numberings, [](const Numbering& one) { return one.lowest == 0; });
  for (Numbering& one : numberings) {
    const int before = has_first ? 0 : one.lowest - one.usual_first;
    const int after = expected - one.span - before;
    // Numbers without a gap may have been given after the loss, and so prove none at the end. More than a few
    // there rather mean that the geometry is another scan's.
    const int most_after = one.distinct < one.span ? std::max(1, expected / 20) : 0;
    if (before < 0 || after < 0 || after > most_after) continue;
    for (int& place : one.places) place += before;
    return one.places;
  }
  return std::nullopt;
}

}  // namespace tactus::tools
