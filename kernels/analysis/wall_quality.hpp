// How much two ellipses look like a heart's wall: a cavity that is enclosed by an even layer of tissue, with
// an edge on either side. A vessel lacks the outer edge, the slope of a blur is no even layer, and noise has
// neither. Only ratios of intensities count.
#pragma once

#include "kernels/analysis/wall_rays.hpp"

namespace tactus::analysis {

struct WallEvidence {
  float cavity;  ///< mean intensities
  float wall;
  float quality;  ///< is from 0 to 1, or NaN
};

/// The caller provides the rays' profile, both walls' bins, the step for the outer one, and `cavity`.
template <class Team>
TACTUS_PORTABLE WallEvidence weigh_walls(const Team& team, WallRays& rays, float cavity_sign, int edge_bins) {
  constexpr int kRays = WallRays::kRays;
  // The depth runs from 0 at the inner wall to 1 at the outer.
  const auto bin_at = [&](int ray, float depth) {
    return rays.inner_bin[ray] + depth * (rays.outer_bin[ray] - rays.inner_bin[ray]);
  };
  const auto fall_at = [&](int ray, float depth) {
    return interpolated(rays.profile[ray], bin_at(ray, depth - 0.15F)) -
           interpolated(rays.profile[ray], bin_at(ray, depth + 0.15F));
  };
  team.each(kRays, [&](int ray) {
    const auto first = static_cast<int>(bin_at(ray, 0.3F));
    rays.wall[ray] =
        mean_between(rays.profile[ray], first, larger(first, static_cast<int>(bin_at(ray, 0.7F))));
  });

  const Sums<4> totals = team.sum(kRays, [&](int ray) {
    const Point shading = rays.harmonics[ray].once * rays.wall[ray];
    return Sums<4>{{rays.cavity[ray], rays.wall[ray], shading.x, shading.y}};
  });
  const float cavity = totals.value[0] / kRays;
  const float wall = totals.value[1] / kRays;
  // A coil or the depth in ultrasound makes one side brighter, which is no unevenness of the wall.
  const Point shading = Point{totals.value[2], totals.value[3]} * (2.0F / kRays);
  const float height = cavity_sign * (cavity - wall);

  enum { kEnclosed, kInnerEdge, kOuterEdge, kOuterSeen, kUneven, kInnerFall, kWallFall, kOuterFall, kCount };
  const Sums<kCount> sums = team.sum(kRays, [&](int ray) {
    const auto bin = static_cast<int>(roundf(rays.inner_bin[ray]));
    const float inner_step = mean_between(rays.profile[ray], bin - edge_bins, bin - 1) -
                             mean_between(rays.profile[ray], bin + 1, bin + edge_bins);
    const float outer_step = interpolated(rays.step[ray], rays.outer_bin[ray]);
    return Sums<kCount>{{cavity_sign * (rays.cavity[ray] - rays.wall[ray]) > 0.3F * height ? 1.0F : 0.0F,
                         cavity_sign * inner_step > 0.25F * height ? 1.0F : 0.0F, saturated(outer_step, 0.1F),
                         outer_step > 0.05F ? 1.0F : 0.0F,
                         fabsf(rays.wall[ray] - wall - dot(shading, rays.harmonics[ray].once)),
                         cavity_sign * fall_at(ray, 0), fabsf(fall_at(ray, 0.5F)), fabsf(fall_at(ray, 1))}};
  });
  const auto mean = [&](int sum) { return sums.value[sum] / kRays; };
  const auto small_beside = [](float flaw, float whole) { return whole > flaw ? 1 - flaw / whole : 0.0F; };
  return {cavity, wall,
          mean(kEnclosed) * mean(kInnerEdge) * mean(kOuterEdge) * mean(kOuterSeen) *
              small_beside(mean(kUneven), height) * small_beside(mean(kUneven), wall) *
              small_beside(mean(kWallFall), mean(kInnerFall)) *
              small_beside(mean(kWallFall), 2 * mean(kOuterFall))};
}

}  // namespace tactus::analysis
