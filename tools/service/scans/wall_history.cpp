#include "tools/service/scans/wall_history.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "kernels/analysis/wall_track.hpp"

namespace tactus::service {
namespace {

using analysis::WallTrack;

/// Few digits keep a frame's points small enough for a header.
Json rounded(double value, double steps_per_unit = 100) {
  return std::isfinite(value) ? Json(std::round(value * steps_per_unit) / steps_per_unit) : Json();
}

Json describe_wall(const WallTrack& track, WallTrack::Wall wall) {
  if (track.found == 0) return {};
  Json points = Json::array();
  for (const auto& [x, y] : track.points[wall]) points.push_back({rounded(x), rounded(y)});
  return {{"area_px2", rounded(track.area_px2[wall])},
          {"area_mm2", rounded(track.area_mm2[wall], 1e4)},
          {"points", points}};
}

}  // namespace

Json describe_walls(std::uint64_t frame, Extent matrix, const WallTrack& track) {
  return {{"frame", frame},
          {"matrix", {matrix.width, matrix.height}},
          {"found", track.found != 0},
          {"quality", rounded(track.quality)},
          {"inner", describe_wall(track, WallTrack::kInner)},
          {"outer", describe_wall(track, WallTrack::kOuter)}};
}

void WallHistory::add(std::uint64_t frame, const WallTrack& track) {
  constexpr std::size_t kKeptFrames = 300;
  if (areas_.size() == kKeptFrames) areas_.pop_front();
  areas_.push_back({frame, track.area_px2[WallTrack::kInner], track.area_mm2[WallTrack::kInner]});
}

Json WallHistory::to_json(std::optional<sched::Duration> period) const {
  const double period_s = period ? sched::to_ms(*period) / 1000 : NAN;
  Json points = Json::array();
  for (const auto& [frame, px2, mm2] : areas_)
    points.push_back(
        {frame, rounded(static_cast<double>(frame) * period_s, 1e6), rounded(px2), rounded(mm2, 1e4)});
  return points;
}

}  // namespace tactus::service
