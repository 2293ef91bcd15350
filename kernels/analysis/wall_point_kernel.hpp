// Tracks points on both walls. Each moves along its ray through the ellipse, to the edge near where it was a
// frame ago. Its position is that of the edge in this frame, and no sum of displacements, so it cannot drift.
#pragma once

#include "kernels/analysis/wall_track.hpp"

namespace tactus::analysis {

struct TrackWallPoints {
  static constexpr int kPoints = WallTrack::kPoints;
  static constexpr int kRays = WallTrack::kWalls * kPoints;
  static constexpr int kEdgeBins = 5;   ///< on either side of an edge
  static constexpr int kReachBins = 9;  ///< on either side of the ellipse
  static constexpr int kMiddleBin = kReachBins + kEdgeBins + 1;
  static constexpr int kBins = 2 * kMiddleBin + 1;

  struct Scratch {
    Point radius[kRays];  ///< points from the centre to the ellipse
    Point bin[kRays];     ///< points from one bin to the next
    float profile[kRays][kBins];
    float edge[kRays][kBins];
    float shift_bins[kRays];
    float strength[kRays];
    Point offset[kRays];
  };

  WallImage image;
  const WallEllipses* ellipses;
  float pixel_area_mm2;
  float* last_shift_bins;  ///< [kRays], from the ellipse
  WallTrack* track;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int /*index*/) const {
    const WallEllipses walls = *ellipses;
    if (!(walls.quality > 0)) return report_no_wall(team);
    const auto centre = [&](int ray) { return ray < kPoints ? walls.inner.centre : walls.outer.centre; };

    // An edge's window grows with the heart, but stays clear of the wall's other side.
    const float radius_px = walls.inner.radius_px();
    const float edge_px =
        larger(smaller(0.15F * radius_px, 0.3F * (walls.outer.radius_px() - radius_px)), 1.5F);
    team.each(kRays, [&](int ray) {
      const Point unit = direction(ray % kPoints, kPoints);
      const Point radius = ray < kPoints ? walls.inner.stretched(unit) : walls.outer.stretched(unit);
      scratch.radius[ray] = radius;
      scratch.bin[ray] = radius * (edge_px / kEdgeBins / length(radius));
    });
    constexpr float kSpacingRad = 2 * std::numbers::pi_v<float> / kPoints;
    const int samples = WallImage::samples_across(radius_px * kSpacingRad);
    team.each(kRays * kBins, [&](int index) {
      const int ray = index / kBins;
      const Point offset = scratch.radius[ray] + scratch.bin[ray] * (index % kBins - kMiddleBin);
      scratch.profile[ray][index % kBins] =
          image.across(centre(ray) + offset, Point{-offset.y, offset.x} * kSpacingRad, samples);
    });
    team.each(kRays * kBins, [&](int index) {
      const int ray = index / kBins;
      const int bin = index % kBins;
      const float fall = mean_between(scratch.profile[ray], bin - kEdgeBins, bin - 1) -
                         mean_between(scratch.profile[ray], bin + 1, bin + kEdgeBins);
      scratch.edge[ray][bin] = ray < kPoints ? image.cavity_sign * fall : fabsf(fall);
    });
    team.each(kRays, [&](int ray) {
      // A point stays on its own side of the wall's middle, however strong the other side's edge is.
      const WallEllipse other = ray < kPoints ? walls.outer : walls.inner;
      const Point point = centre(ray) + scratch.radius[ray];
      const float gap_px = length(point - other.centre) * fabsf(1 - 1 / other.radii_to(point));
      find_edge(scratch, ray, gap_px / 2 * kEdgeBins / edge_px);
    });

    const Sums<2> strengths = team.sum(kPoints, [&](int point) {
      return Sums<2>{{scratch.strength[point] / kPoints, scratch.strength[kPoints + point] / kPoints}};
    });
    team.each(kRays, [&](int ray) {
      const float shift_bins =
          smoothed(scratch, ray, ray < kPoints ? strengths.value[0] : strengths.value[1]);
      last_shift_bins[ray] = shift_bins;
      scratch.offset[ray] = scratch.radius[ray] + scratch.bin[ray] * shift_bins;
      track->points[ray / kPoints][ray % kPoints] = centre(ray) + scratch.offset[ray];
    });
    const Sums<2> areas = team.sum(kPoints, [&](int point) {
      const int next = wrap(point + 1, kPoints);
      return Sums<2>{{cross(scratch.offset[point], scratch.offset[next]) / 2,
                      cross(scratch.offset[kPoints + point], scratch.offset[kPoints + next]) / 2}};
    });
    team.each(1, [&](int) {
      track->found = 1;
      track->quality = walls.quality;
      for (int wall = 0; wall < WallTrack::kWalls; ++wall) {
        track->area_px2[wall] = areas.value[wall];
        track->area_mm2[wall] = areas.value[wall] * pixel_area_mm2;
      }
    });
  }

 private:
  template <class Team>
  TACTUS_PORTABLE void report_no_wall(const Team& team) const {
    team.each(kRays, [&](int ray) {
      last_shift_bins[ray] = 0;
      track->points[ray / kPoints][ray % kPoints] = {NAN, NAN};
      if (ray < WallTrack::kWalls) track->area_px2[ray] = track->area_mm2[ray] = NAN;
      if (ray == 0) track->found = track->quality = 0;
    });
  }

  /// The last shift only chooses among the peaks. It does not pull at them, which would be a lag.
  TACTUS_PORTABLE void find_edge(Scratch& scratch, int ray, float room_bins) const {
    const float* edge = scratch.edge[ray];
    const float expected_bins = last_shift_bins[ray] / 2;
    float strength = 0;
    float shift_bins = 0;
    TACTUS_UNROLL
    for (int bin = kMiddleBin - kReachBins; bin <= kMiddleBin + kReachBins; ++bin) {
      const float rise = edge[bin] - edge[bin - 1];
      const float fall = edge[bin] - edge[bin + 1];
      if (!(rise >= 0 && fall > 0)) continue;
      const float peak_bins = bin - kMiddleBin + (rise - fall) / (2 * (rise + fall));  // of a parabola
      const float weighted = edge[bin] / (1 + squared((peak_bins - expected_bins) / kEdgeBins));
      if (weighted > strength && (ray < kPoints ? peak_bins : -peak_bins) < room_bins) {
        strength = weighted;
        shift_bins = peak_bins;
      }
    }
    scratch.strength[ray] = strength;
    scratch.shift_bins[ray] = shift_bins;
  }

  /// A point without an edge goes with its neighbours, and a stretch without any stays on the ellipse.
  TACTUS_PORTABLE static float smoothed(const Scratch& scratch, int ray, float mean_strength) {
    constexpr int kNeighbours = 3;
    const int point = ray % kPoints;
    float weights = 0.2F * mean_strength;
    float sum = 0;
    TACTUS_UNROLL
    for (int distance = -kNeighbours; distance <= kNeighbours; ++distance) {
      const int other = ray - point + wrap(point + distance, kPoints);
      const float weight = scratch.strength[other] * (1 - fabsf(distance / (kNeighbours + 1.0F)));
      weights += weight;
      sum += weight * scratch.shift_bins[other];
    }
    return weights > 0 ? sum / weights : 0;
  }
};

}  // namespace tactus::analysis
