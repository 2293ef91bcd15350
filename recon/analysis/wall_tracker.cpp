#include "recon/analysis/wall_tracker.hpp"

#include "kernels/analysis/team_map.hpp"
#include "kernels/analysis/wall_point_kernel.hpp"

namespace tactus::analysis {

WallTracker::WallTracker(Stream& stream, const WallImage& image, const WallEllipses* ellipses,
                         std::optional<float> pixel_area_mm2)
    : stream_(stream),
      image_(image),
      ellipses_(ellipses),
      pixel_area_mm2_(pixel_area_mm2.value_or(NAN)),
      last_shift_bins_(stream, TrackWallPoints::kRays),
      track_(stream, 1) {}

void WallTracker::run() {
  team_map(stream_, 1,
           TrackWallPoints{image_, ellipses_, pixel_area_mm2_, last_shift_bins_.data(), track_.data()});
}

}  // namespace tactus::analysis
