#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "io/scan.hpp"

namespace tactus::io {

/// Tells a plane that drifts from one that jumps, and from planes that take turns under one slice counter.
class PlaneTracker {
 public:
  /// Takes each frame once, in their order.
  PlaneId plane_of(const FrameLabel& label);

 private:
  struct Plane {
    PlaneId id;
    SliceGeometry place = {};
    std::uint64_t last_frame = 0;
  };
  struct Slice {
    SeriesKey first_series;
    std::uint64_t frames = 0;               ///< the frames of that series
    std::deque<SliceGeometry> places = {};  ///< the places of the last few frames, newest first
    std::vector<Plane> planes = {};
  };

  /// Returns null if the frame begins a new plane.
  static Plane* continued_plane(Slice& slice, const SliceGeometry& place);
  static Plane& begin_plane(Slice& slice);

  std::map<int, Slice> slices_;
};

}  // namespace tactus::io
