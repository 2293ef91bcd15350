#include "io/ingest/first_echoes.hpp"

#include <algorithm>

#include "io/ingest/kspace_rows.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

bool lacks_first_echoes(const KspaceFrame& frame) { return !frame.first_echoes && has_signal(frame.kspace); }

}  // namespace

bool FirstEchoes::passes(KspaceFrame& frame) {
  Plane& plane = planes_[{frame.label.series.slice, frame.plane.index}];
  if (plane.serial != frame.plane.serial) plane = {frame.plane.serial};
  frame.first_echoes = nullptr;
  if (!plane.pair) gather(frame, plane);
  frame.first_echoes = plane.pair;
  if (held_.empty() && !lacks_first_echoes(frame)) return true;
  frame.is_edited = true;  // What has been uploaded early by the time that it goes on is another frame's.
  held_.push_back(std::exchange(frame, {}));
  return false;
}

void FirstEchoes::gather(const KspaceFrame& frame, Plane& plane) {
  const SeriesKey& series = frame.label.series;
  if (series.set > 0 || series.contrast > 1 || !has_signal(frame.kspace)) return;
  plane.gathered[series.contrast] = frame;
  if (plane.gathered[1 - series.contrast].kspace.data.empty()) return;
  plane.pair = std::make_shared<const Pair>(std::move(plane.gathered));
  paired_slices_.insert(series.slice);
  for (KspaceFrame& held : held_) {
    const bool shares_plane = held.plane.index == frame.plane.index && held.plane.serial == plane.serial;
    if (held.label.series.slice == series.slice && shares_plane) held.first_echoes = plane.pair;
  }
}

bool FirstEchoes::has_waited_too_long(const KspaceFrame& frame) const {
  constexpr int kMostFrames = 32;
  int frames = 0;
  std::size_t bytes = 0;
  for (const KspaceFrame& held : held_) {
    frames += held.label.series == frame.label.series ? 1 : 0;
    bytes += size_bytes(held.kspace);
  }
  return frames > kMostFrames || bytes > kMaxKspaceBytes;
}

bool FirstEchoes::pop(KspaceFrame& frame, bool is_over) {
  for (; !held_.empty(); held_.pop_front()) {
    if (lacks_first_echoes(held_.front())) {
      if (!is_over && !has_waited_too_long(held_.front())) return false;
      if (paired_slices_.contains(held_.front().label.series.slice)) {
        notes_.count("frames skipped whose plane was left before it had both echoes for its field map");
        continue;
      }
    }
    frame = std::move(held_.front());
    held_.pop_front();
    return true;
  }
  return false;
}

}  // namespace tactus::io
