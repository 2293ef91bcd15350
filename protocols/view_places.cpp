#include "protocols/view_places.hpp"

#include <algorithm>
#include <cstdint>

namespace tactus::protocols {
namespace {

struct Numbering {
  int first;
  int usual_first;
  std::vector<int> places;  ///< from 0; empty unless the counter rises, and mostly by one
};

Numbering numbering_by(std::span<const io::SenderCounters> views, int io::SenderCounters::*counter,
                       int usual_first, int expected) {
  std::vector<int> places{0};
  std::size_t jumps = 0;
  for (std::size_t view = 1; view < views.size(); ++view) {
    const auto step =
        static_cast<std::uint16_t>(views[view].*counter - views[view - 1].*counter);  // it wraps
    places.push_back(places.back() + step);
    if (step == 0 || places.back() >= expected) return {};
    if (step > 1) ++jumps;
  }
  if (2 * jumps >= views.size()) return {};
  return {views.front().*counter, usual_first, std::move(places)};
}

}  // namespace

std::optional<std::vector<int>> places_of_views(std::span<const io::SenderCounters> views, int expected) {
  if (views.size() < 2) return std::nullopt;
  std::vector numberings{numbering_by(views, &io::SenderCounters::repetition, 0, expected),
                         numbering_by(views, &io::SenderCounters::image_index, 1, expected)};
  std::erase_if(numberings, [](const Numbering& numbering) { return numbering.places.empty(); });
  for (const Numbering& numbering : numberings) {
    if (numbering.places.back() + 1 == expected) return numbering.places;
  }
  const bool has_first = std::ranges::any_of(numberings, [](const Numbering& one) { return one.first == 0; });
  for (Numbering& numbering : numberings) {
    // More than a few at the ends rather mean that the geometry is another scan's.
    const int at_ends = expected - 1 - numbering.places.back();
    const int before = has_first ? 0 : numbering.first - numbering.usual_first;
    if (at_ends > std::max(1, expected / 20) || before < 0 || before > at_ends) continue;
    for (int& place : numbering.places) place += before;
    return numbering.places;
  }
  return std::nullopt;
}

}  // namespace tactus::protocols
