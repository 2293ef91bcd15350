// Points on a heart's walls and the areas inside them; see kernels/analysis/wall_point_kernel.hpp.
#pragma once

#include <optional>

#include "kernels/analysis/wall_track.hpp"
#include "kernels/buffer.hpp"

namespace tactus::analysis {

class WallTracker {
 public:
  /// `ellipses` is in device memory, and belongs to the same frame as the image.
  WallTracker(Stream& stream, const WallImage& image, const WallEllipses* ellipses,
              std::optional<float> pixel_area_mm2 = {});

  /// Queues the work, which can be recorded.
  void run();
  /// The result is in device memory.
  const WallTrack* track() const { return track_.data(); }

 private:
  Stream& stream_;
  WallImage image_;
  const WallEllipses* ellipses_;
  float pixel_area_mm2_;
  Buffer<float> last_shift_bins_;
  Buffer<WallTrack> track_;
};

}  // namespace tactus::analysis
