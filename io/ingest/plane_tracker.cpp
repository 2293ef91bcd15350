#include "io/ingest/plane_tracker.hpp"

#include <algorithm>

namespace tactus::io {
namespace {

/// From one frame to the next, a plane that is steered moves less than this.
constexpr PlaneDistance kLargestDrift{.mm = 25, .degrees = 15};
/// Planes that take turns come back this exactly.
constexpr PlaneDistance kSamePlace{.mm = 0.1F, .degrees = 0.1F};
/// A plane that follows the breath comes back too, but in smaller steps than this.
constexpr PlaneDistance kOtherAnatomy{.mm = 2.9F, .degrees = 2.9F};
/// After so many frames, what a plane has shown is too old to continue from.
constexpr std::uint64_t kMostIdleFrames = 32;

/// Whether the last two places have come before, in that order, with others between them.
bool is_cycle(const std::deque<SliceGeometry>& places) {
  const auto is_same = [&](std::size_t one, std::size_t other) {
    return distance_between(places[one], places[other]).over(kSamePlace) <= 1;
  };
  for (std::size_t period = 2; period + 1 < places.size(); ++period) {
    if (is_same(0, period) && is_same(1, period + 1)) return true;
    if (is_same(period - 1, period)) break;  // a plane that rests is being steered
  }
  return false;
}

}  // namespace

PlaneId PlaneTracker::plane_of(const FrameLabel& label) {
  Slice& slice = slices_.try_emplace(label.series.slice, Slice{label.series}).first->second;
  if (label.series == slice.first_series) {
    ++slice.frames;
    slice.places.push_front(label.geometry);
    if (slice.places.size() > PlaneId::kMostPlanes + 2) slice.places.pop_back();
  }
  Plane* continued = continued_plane(slice, label.geometry);
  Plane& plane = continued != nullptr ? *continued : begin_plane(slice);
  plane.last_frame = slice.frames;
  plane.place = label.geometry;
  return plane.id;
}

PlaneTracker::Plane* PlaneTracker::continued_plane(Slice& slice, const SliceGeometry& place) {
  const auto drift_of = [&](const Plane& plane) {
    const bool is_forgotten = slice.frames - plane.last_frame > kMostIdleFrames;
    return is_forgotten ? INFINITY : distance_between(plane.place, place).over(kLargestDrift);
  };
  const auto nearest = std::ranges::min_element(slice.planes, {}, drift_of);
  if (nearest == slice.planes.end() || drift_of(*nearest) > 1) return nullptr;
  // Neighbouring planes that take turns look like a drift, until they come again.
  const bool takes_turns =
      distance_between(nearest->place, place).over(kOtherAnatomy) > 1 && is_cycle(slice.places);
  return takes_turns ? nullptr : &*nearest;
}

PlaneTracker::Plane& PlaneTracker::begin_plane(Slice& slice) {
  const auto oldest = std::ranges::min_element(slice.planes, {}, &Plane::last_frame);
  const int count = static_cast<int>(slice.planes.size());
  if (count == 0 || (slice.frames - oldest->last_frame <= kMostIdleFrames && count < PlaneId::kMostPlanes))
    return slice.planes.emplace_back(Plane{{.index = count}});
  ++oldest->id.serial;
  return *oldest;
}

}  // namespace tactus::io
