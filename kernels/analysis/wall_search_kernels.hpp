// Finds a heart's wall anywhere in an image, and follows it:
//
//   FollowWalls → if no wall is held: MeanIntensity → ScoreCircles → ShortlistCircles → FitSeeds →
//   ChooseWalls
#pragma once

#include "kernels/analysis/wall_fit.hpp"

namespace tactus::analysis {

struct WallSearchState {
  /// A new wall competes with the whole image for so many frames, since a scan's first images are poor.
  static constexpr int kFramesOnTrial = 3;

  WallEllipses walls;
  WallEllipses last_clear;  ///< is the latest wall that would have passed as a new one
  int frames_seen;          ///< stops counting at kFramesOnTrial
  int must_search;
  float mean_intensity;
};

/// What a new wall has to be like.
struct WallDemands {
  float least_quality;
  float least_radius_px;  ///< bounds the cavity's radius
  float most_radius_px;
  bool has_inner_point;
  Point inner_point;

  TACTUS_PORTABLE bool admit(const WallEllipses& walls) const {
    const float radius_px = walls.inner.radius_px();
    return walls.quality >= least_quality && radius_px >= least_radius_px && radius_px <= most_radius_px &&
           (!has_inner_point || walls.inner.radii_to(inner_point) <= 1);
  }

  /// Less is asked of a wall that is known, so that it does not flicker, and may beat beyond the range.
  TACTUS_PORTABLE bool keep(const WallEllipses& walls) const {
    const float radius_px = walls.inner.radius_px();
    return walls.quality >= least_quality / 2 && radius_px >= least_radius_px / 2 &&
           radius_px <= 2 * most_radius_px;
  }
};

struct FollowWalls {
  using Scratch = WallRays;
  WallImage image;
  WallDemands demands;
  WallSearchState* state;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, WallRays& rays, int /*index*/) const {
    const WallEllipses last = state->walls;
    const WallEllipses clear = demands.admit(last) ? last : state->last_clear;
    WallEllipses walls{};
    if (last.quality > 0) walls = WallFit{image, 0, &last.outer}(team, rays, last.inner);
    // A wall that has faded in systole may have slipped to a papillary muscle's edge, or be lost.
    if (clear.quality > 0 && !demands.admit(last)) {
      const WallEllipses again = WallFit{image, 0, &clear.outer}(team, rays, clear.inner);
      if (again.quality > walls.quality) walls = again;
    }
    team.each(1, [&](int) {
      const bool is_kept = demands.keep(walls);
      state->last_clear = clear;
      state->walls = is_kept ? walls : WallEllipses{};
      state->frames_seen = is_kept ? smaller(state->frames_seen + 1, +WallSearchState::kFramesOnTrial) : 0;
      state->must_search = state->frames_seen < WallSearchState::kFramesOnTrial;
    });
  }
};

struct MeanIntensity {
  WallImage image;
  WallSearchState* state;

  TACTUS_PORTABLE Sums<1> operator()(int pixel) const { return {{image.pixels[pixel]}}; }
  TACTUS_PORTABLE void finish(const Sums<1>& sum) const {
    state->mean_intensity = sum.value[0] / image.matrix.area();
  }
};

/// A patch of the lattice of circles of one radius. The best of each patch may become a seed.
struct CirclePatch {
  static constexpr int kMostSide = 8;  ///< in a larger patch, the right ventricle would hide the left
  static constexpr float kSpacingRadii = 1.0F / 3;
  static constexpr int kSeedsPerRadius = 4;

  Point first_centre;
  Extent circles;
  float radius_px;
  int first_peer;  ///< the patches of this radius
  int peers;
  int first_seed;

  TACTUS_PORTABLE Point centre(int circle) const {
    const int row = circle / circles.width;
    return first_centre + Point{static_cast<float>(circle % circles.width), static_cast<float>(row)} *
                              (kSpacingRadii * radius_px);
  }
};

struct ScoredCircle {
  Point centre;
  float radius_px;
  float score;
};

struct ScoreCircles {
  static constexpr int kRays = 16;
  struct Scratch {
    Point directions[kRays];
    float scores[CirclePatch::kMostSide * CirclePatch::kMostSide];
  };
  WallImage image;
  const WallSearchState* state;
  const CirclePatch* patches;
  ScoredCircle* winners;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int index) const {
    const CirclePatch patch = patches[index];
    const float floor = state->mean_intensity;
    team.each(kRays, [&](int ray) { scratch.directions[ray] = direction(ray, kRays) * patch.radius_px; });
    team.each(patch.circles.area(), [&](int circle) {
      const Point centre = patch.centre(circle);
      Sums<2> sums{};
      for (const Point& ray : scratch.directions) {
        const float inside = (image(centre + ray * 0.35F) + image(centre + ray * 0.7F)) / 2;
        const float outside = image(centre + ray * 1.25F);
        const float edge =
            saturated(image.cavity_sign * (inside - outside) / (inside + outside + floor), 0.1F);
        sums += {{edge / kRays, edge * edge / kRays}};
      }
      // The mean less the deviation: the same contrast on all sides counts for more than a high one.
      const float score = sums.value[0] - sqrtf(larger(sums.value[1] - squared(sums.value[0]), 0.0F));
      scratch.scores[circle] = larger(score, -1.0F);
    });
    const int best = team.best(patch.circles.area(), [&](int circle) { return scratch.scores[circle]; });
    team.each(1, [&](int) { winners[index] = {patch.centre(best), patch.radius_px, scratch.scores[best]}; });
  }
};

/// Each radius has seeds of its own, or small bright vessels would take them all.
struct ShortlistCircles {
  const CirclePatch* patches;
  const ScoredCircle* winners;
  ScoredCircle* seeds;

  TACTUS_PORTABLE void operator()(int index) const {
    const CirclePatch& patch = patches[index];
    const float own = winners[index].score;
    int rank = 0;
    const int end = patch.first_peer + patch.peers;
    for (int peer = patch.first_peer; peer < end && rank < CirclePatch::kSeedsPerRadius; ++peer) {
      rank += winners[peer].score > own || (winners[peer].score == own && peer < index);
    }
    if (rank < CirclePatch::kSeedsPerRadius) seeds[patch.first_seed + rank] = winners[index];
  }
};

struct FitSeeds {
  using Scratch = WallRays;
  WallImage image;
  const WallSearchState* state;
  const ScoredCircle* seeds;
  WallEllipses* candidates;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, WallRays& rays, int index) const {
    const ScoredCircle seed = seeds[index];
    const WallFit fit{image, state->mean_intensity, nullptr};
    WallEllipses walls{0, WallEllipse::circle(seed.centre, seed.radius_px), {}};
    // The second fit sees the wall from the centre that the first has found.
    for (int pass = 0; pass < 2 && seed.score > 0; ++pass) walls = fit(team, rays, walls.inner);
    team.each(1, [&](int) { candidates[index] = walls; });
  }
};

struct ChooseWalls {
  WallDemands demands;
  const WallEllipses* candidates;
  int count;
  WallSearchState* state;

  TACTUS_PORTABLE void operator()(int /*index*/) const {
    const WallEllipses followed = state->walls;
    WallEllipses best = followed;
    for (int i = 0; i < count; ++i) {
      if (candidates[i].quality > best.quality && demands.admit(candidates[i])) best = candidates[i];
    }
    state->walls = best;
    if (followed.quality > 0 && followed.inner.radii_to(best.inner.centre) > 1) state->frames_seen = 0;
  }
};

}  // namespace tactus::analysis
