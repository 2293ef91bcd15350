// The inner and the outer ellipse near a guess. They are fitted to this frame's edges alone, so that errors
// cannot add up from frame to frame.
#pragma once

#include "kernels/analysis/wall_quality.hpp"

namespace tactus::analysis {

struct WallFit {
  WallImage image;
  /// The brighter of cavity and wall has to exceed this, or they are a pattern in the background.
  float least_intensity;
  /// This is the last frame's outer wall, or null. It decides between edges that are nearly as good.
  const WallEllipse* last_outer;

  template <class Team>
  TACTUS_PORTABLE WallEllipses operator()(const Team& team, WallRays& rays, const WallEllipse& guess) const {
    constexpr float kEdgePx = 1.5F;
    const auto edge_bins =
        static_cast<int>(clamped(kEdgePx * WallRays::kGuessBin / guess.radius_px() + 0.5F, 3.0F, 8.0F));
    rays.sample(team, image, guess);
    find_inner(team, rays, edge_bins);
    find_outer(team, rays, guess, edge_bins);
    const WallEvidence evidence = weigh_walls(team, rays, image.cavity_sign, edge_bins);
    WallEllipses walls{0, rays.ellipse(team, guess, rays.inner_bin),
                       rays.ellipse(team, guess, rays.outer_bin)};
    const Sums<1> in_view = team.sum(WallRays::kRays, [&](int ray) {
      return Sums<1>{
          {image.contains(guess.centre + rays.offset(guess, ray, rays.inner_bin[ray])) ? 1.0F : 0.0F}};
    });
    if (in_view.value[0] == WallRays::kRays && is_plausible(walls, evidence))
      walls.quality = evidence.quality;
    return walls;
  }

 private:
  TACTUS_PORTABLE bool is_plausible(const WallEllipses& walls, const WallEvidence& evidence) const {
    constexpr float kLeastRatio = 1.15F;  // of the brighter to the darker
    constexpr float kMostAxisRatio = 2.2F;
    const float brighter = larger(evidence.cavity, evidence.wall);
    const bool is_tissue = evidence.wall > 0.1F * evidence.cavity;  // and not the air around a bright thing
    return evidence.quality > 0 && is_tissue && brighter > least_intensity &&
           brighter > kLeastRatio * smaller(evidence.cavity, evidence.wall) &&
           walls.inner.axis_ratio() < kMostAxisRatio && walls.outer.axis_ratio() < kMostAxisRatio;
  }

  template <class Team>
  TACTUS_PORTABLE void find_inner(const Team& team, WallRays& rays, int edge_bins) const {
    constexpr int kRays = WallRays::kRays;
    constexpr float kGuessBin = WallRays::kGuessBin;
    const Sums<1> nearby = team.sum(kRays, [&](int ray) {
      return Sums<1>{{mean_between(rays.profile[ray], 0, static_cast<int>(1.25F * kGuessBin))}};
    });
    const float scale = image.cavity_sign * kRays / nearby.value[0];
    rays.each_bin(team, [&](int ray, int bin) {
      const float fall = mean_between(rays.profile[ray], bin - edge_bins, bin - 1) -
                         mean_between(rays.profile[ray], bin + 1, bin + edge_bins);
      rays.reward[ray][bin] = saturated(fall * scale, 0.4F);
      if (bin == 0) rays.inner_bin[ray] = kGuessBin;
    });
    EllipseClimb{-0.4F * kGuessBin, 0.5F * kGuessBin, 3}(team, rays, rays.inner_bin);
  }

  /// Beyond the wall lie blood, fat or lung, so its edge may rise or fall. It is the first one: a ray pays
  /// for all that it has crossed which is unlike the wall.
  template <class Team>
  TACTUS_PORTABLE void find_outer(const Team& team, WallRays& rays, const WallEllipse& guess,
                                  int edge_bins) const {
    constexpr int kRays = WallRays::kRays;
    const float least_thickness_bins = 1.6F * edge_bins;
    team.each(kRays, [&](int ray) {
      const float bin = rays.outer_bin[ray] = rays.inner_bin[ray];
      rays.cavity[ray] =
          mean_between(rays.profile[ray], static_cast<int>(0.25F * bin), static_cast<int>(0.85F * bin));
      rays.wall[ray] = interpolated(rays.profile[ray], bin + edge_bins + 1);
    });
    const float wall = rays.median(team, rays.wall);
    const float cavity =
        team.sum(kRays, [&](int ray) { return Sums<1>{{rays.cavity[ray] / kRays}}; }).value[0];
    const float floor = 0.1F * larger(cavity, wall);  // without it, noise in the lung would have contrast
    const auto contrast = [&](float a, float b) { return fabsf(a - b) / (a + b + floor); };

    rays.each_bin(team, [&](int ray, int bin) {
      rays.step[ray][bin] = contrast(mean_between(rays.profile[ray], bin - edge_bins, bin - 1),
                                     mean_between(rays.profile[ray], bin + 1, bin + edge_bins));
      const bool is_outside = bin > rays.inner_bin[ray] + edge_bins;
      rays.reward[ray][bin] = is_outside ? larger(contrast(rays.profile[ray][bin], wall) - 0.1F, 0.0F) : 0;
    });
    team.each(kRays, [&](int ray) {
      float crossed = 0;
      TACTUS_UNROLL
      for (float& entry : rays.reward[ray]) entry = crossed += entry;
    });
    rays.each_bin(team, [&](int ray, int bin) {
      float reward =
          saturated(rays.step[ray][bin], 0.15F) - saturated(rays.reward[ray][bin], 0.5F * edge_bins) / 2;
      if (bin < rays.inner_bin[ray] + least_thickness_bins) reward = -0.3F;
      if (last_outer != nullptr) {
        const float moved = fabsf(last_outer->radii_to(guess.centre + rays.offset(guess, ray, bin)) - 1);
        reward -= 0.3F * saturated(moved, 0.3F);
      }
      rays.reward[ray][bin] = reward;
    });
    EllipseClimb{least_thickness_bins, 2.2F * WallRays::kGuessBin, 5}(team, rays, rays.outer_bin);
    team.each(kRays, [&](int ray) {
      rays.outer_bin[ray] = larger(rays.outer_bin[ray], rays.inner_bin[ray] + edge_bins);
    });
  }
};

}  // namespace tactus::analysis
