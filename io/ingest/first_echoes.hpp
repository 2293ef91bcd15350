#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "io/notes.hpp"
#include "io/scan.hpp"

namespace tactus::io {

/// Holds a plane's first frames until it has had the contrasts 0 and 1 of set 0, and gives each frame that
/// pair as its `first_echoes`. Frames keep their order. Those of nothing but noise need no pair.
class FirstEchoes {
 public:
  explicit FirstEchoes(Notes& notes) : notes_(notes) {}

  /// Returns true if the frame can go on at once. Otherwise it is taken.
  bool passes(KspaceFrame& frame);
  /// Gives a frame that has been taken. If its plane's pair does not come, it is skipped with a note, or goes
  /// on without one if no plane of its slice has had any.
  bool pop(KspaceFrame& frame, bool is_over);
  bool holds_frames() const { return !held_.empty(); }

 private:
  using Pair = std::vector<KspaceFrame>;
  struct Plane {
    std::uint64_t serial = 0;
    Pair gathered = Pair(2);
    std::shared_ptr<const Pair> pair = {};
  };

  void gather(const KspaceFrame& frame, Plane& plane);
  bool has_waited_too_long(const KspaceFrame& frame) const;

  Notes& notes_;
  std::map<std::pair<int, int>, Plane> planes_;  ///< by slice and the plane's index
  std::set<int> paired_slices_;
  std::deque<KspaceFrame> held_;
};

}  // namespace tactus::io
