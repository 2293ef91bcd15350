#include "recon/flow/vessel_tracker.hpp"

#include <algorithm>

#include "kernels/map.hpp"

namespace tactus::flow {
namespace {

/// Even an aneurysm is hardly 80 mm wide.
float most_radius_px(Extent matrix, float pixel_area_mm2) {
  const float of_image = 0.2F * static_cast<float>(std::min(matrix.width, matrix.height));
  return std::clamp(std::fmin(40 / std::sqrt(pixel_area_mm2), of_image), 4.0F, 48.0F);
}

}  // namespace

VesselTracker::VesselTracker(Stream& stream, const VesselImage& image, const VesselOptions& options)
    : stream_(stream),
      state_(stream, 1),
      circles_(stream, SearchCircles::kTeams),
      times_(stream, 1),
      row_(stream, 1),
      earlier_velocity_(stream, options.directions * image.matrix.area()),
      unseen_path_(stream, earlier_velocity_.size()),
      scene_{.first = image,
             .earlier_velocity = earlier_velocity_.data(),
             .unseen_path = unseen_path_.data(),
             .directions = options.directions,
             .through_plane = options.through_plane.value_or(-1),
             .mark = {},
             .most_radius = most_radius_px(image.matrix, options.pixel_area_mm2),
             .state = state_.data()},
      pixel_area_mm2_(options.pixel_area_mm2) {}

void VesselTracker::set_times(const FrameTimes& times) {
  map(stream_, 1, Store<FrameTimes>{times, times_.data()});
}

void VesselTracker::run(std::optional<Pixel> mark) {
  if (!mark) {
    stream_.fill(state_.data(), 0, state_.bytes());
    stream_.fill(row_.data(), kNanByte, row_.bytes());
    return;
  }
  scene_.mark = *mark;
  team_map(stream_, SearchCircles::kTeams, SearchCircles{scene_, circles_.data()});
  team_map(stream_, 1, TrackVessel{scene_, circles_.data(), times_.data(), pixel_area_mm2_, row_.data()});
  map(stream_, static_cast<int>(earlier_velocity_.size()),
      KeepVelocity{scene_.first.velocity, state_.data(), earlier_velocity_.data(), unseen_path_.data()});
}

void VesselTracker::restore(const VesselState& state) {
  stream_.copy(state_.data(), &state, sizeof state);
  stream_.synchronize();
}

}  // namespace tactus::flow
