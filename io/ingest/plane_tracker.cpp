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

}  // namespace

PlaneId PlaneTracker::plane_of(const FrameLabel& label) {
  Slice& slice = slices_.try_emplace(label.series.slice, Slice{label.series}).first->second;
  if (label.series == slice.first_series) ++slice.frames;
  for (Plane& plane : slice.planes) {
    if (slice.frames - plane.last_frame > kMostIdleFrames) plane.places.clear();
  }
  Plane* continued = continued_plane(slice, label.geometry);
  Plane& plane = continued != nullptr ? *continued : begin_plane(slice);
  plane.last_frame = slice.frames;
  if (plane.places.empty() || plane.places.front() != label.geometry) plane.places.push_front(label.geometry);
  if (plane.places.size() > PlaneId::kMostPlanes) plane.places.pop_back();
  return plane.id;
}

PlaneTracker::Plane* PlaneTracker::continued_plane(Slice& slice, const SliceGeometry& place) {
  const auto drift_of = [&](const Plane& plane) {
    return plane.places.empty() ? INFINITY
                                : distance_between(plane.places.front(), place).over(kLargestDrift);
  };
  const auto nearest = std::ranges::min_element(slice.planes, {}, drift_of);
  if (nearest == slice.planes.end() || drift_of(*nearest) > 1) return nullptr;
  if (distance_between(nearest->places.front(), place).over(kOtherAnatomy) <= 1) return &*nearest;

  // Neighbouring planes that take turns look like a drift, until the first of them comes again.
  const auto is_here = [&](const SliceGeometry& earlier) {
    return distance_between(earlier, place).over(kSamePlace) <= 1;
  };
  for (Plane& plane : slice.planes) {
    if (std::erase_if(plane.places, is_here) > 0) return nullptr;
  }
  return &*nearest;
}

PlaneTracker::Plane& PlaneTracker::begin_plane(Slice& slice) {
  const auto oldest = std::ranges::min_element(slice.planes, {}, &Plane::last_frame);
  const int count = static_cast<int>(slice.planes.size());
  if (count == 0 || (!oldest->places.empty() && count < PlaneId::kMostPlanes))
    return slice.planes.emplace_back(Plane{{.index = count}, {}});
  ++oldest->id.serial;
  oldest->places.clear();
  return *oldest;
}

}  // namespace tactus::io
