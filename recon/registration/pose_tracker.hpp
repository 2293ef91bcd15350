// Follows a CT's pose through a live scan.
#pragma once

#include <memory>
#include <span>

#include "recon/registration/registration.hpp"

namespace tactus::registration {

/// Keeps the CT on a device between frames, so `stream` has to outlive it. All
/// its work gives way to urgent work. Each call takes views of one matrix, with line integrals; their number,
/// matrix and geometry may change between calls. Views that are blank or miss the CT give a result that has
/// not converged, with the reason, and no exception. A pose is trusted if it is right as the views see it,
/// whatever its depth, so heed Result::depth_error_mm. A call may be cancelled, and another made after it.
class PoseTracker {
 public:
  PoseTracker(Stream& stream, std::shared_ptr<const PreparedCt> ct, const Transform& start = kIdentity);
  ~PoseTracker();

  /// The most that a tracker holds on any device.
  static std::size_t device_bytes(const PreparedCt& ct, int views);

  /// Refines the last trusted pose, and is quick. Until a pose is trusted, it does the same as `search`.
  Result renew(std::span<const View> views);
  /// Looks everywhere, which takes some thirty times as long. Call it when `renew` keeps failing.
  Result search(std::span<const View> views, const Progress& progress = {});

  /// The pose of the last result that converged, or else the start.
  const Transform& pose() const;
  /// Call this last. It frees the CT when no frame is due, which a destructor cannot wait for.
  void release();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tactus::registration
