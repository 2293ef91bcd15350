// Searches for a vessel around a point, or around the place where it was last seen.
#pragma once

#include "kernels/flow/beat_meter.hpp"
#include "kernels/flow/velocity_kernels.hpp"
#include "kernels/flow/vessel_edges.hpp"

namespace tactus::flow {

/// It starts as zeros.
struct VesselState {
  Pixel mark;
  bool has_mark;
  bool is_found;
  bool has_flowed;  ///< whether flow has confirmed that the outline is a vessel
  bool is_unsure;   ///< whether the outline may have left the vessel since it last held a pulse
  bool has_pulsed;
  bool is_mistakable;      ///< whether the vessel has jumped, and another like it lies as near
  float rise;              ///< is that of the last few frames, as a share of the systole
  float unseen_s;          ///< is the last frame's duration if the outline was faint in that, and else 0
  float faint_s;           ///< has passed since the outline was last clear
  float radians;           ///< is the lumen's phase in the last frame
  float systolic_radians;  ///< is the largest of those in the last few beats, with its sign
  float best_merit;        ///< of the last few beats
  float unsure_s;          ///< is how long it has been unsure
  Outline outline;
  Outline sure_outline;  ///< is the last that was not unsure
  float flow_energy[kMostDirections];
  int direction;
  BeatMeter meter;
};

/// What the search and the tracking both start from.
struct VesselScene {
  static constexpr float kLeastRadius = 1.75F;

  VesselImage first;              ///< is the first direction; the others' velocities follow it
  const float* earlier_velocity;  ///< has all directions of the frame before
  const float* unseen_path;       ///< is their integral over the frames since the outline was last clear
  int directions;
  int through_plane;  ///< is −1 if the direction with the most flow is to be taken
  Pixel mark;
  float most_radius;
  VesselState* state;

  TACTUS_PORTABLE bool has_new_mark() const {
    return !state->has_mark || state->mark.x != mark.x || state->mark.y != mark.y;
  }
  TACTUS_PORTABLE bool holds_mark() const {
    return mark.x <= first.matrix.width - 0.5F && mark.y <= first.matrix.height - 0.5F;
  }
  TACTUS_PORTABLE bool is_confirmed() const { return !has_new_mark() && state->has_flowed; }
  TACTUS_PORTABLE Pixel seed() const {
    if (awaits_pulse()) return state->sure_outline.centre;
    return is_confirmed() ? state->outline.centre : mark;
  }

  TACTUS_PORTABLE VesselImage image(int direction) const {
    return {first.matrix, first.image, first.velocity + direction * first.matrix.area(),
            first.radians_per_cm_s};
  }

  /// A vessel may move while it cannot be seen. One that stays clear is never left for a neighbour.
  TACTUS_PORTABLE bool awaits_pulse() const { return is_confirmed() && state->is_unsure; }
  TACTUS_PORTABLE float share_of_systole(float radians) const { return radians / state->systolic_radians; }

  /// Returns the phase that the frame before had within an outline.
  TACTUS_PORTABLE float earlier_radians(const Outline& outline, int direction) const {
    VesselImage earlier = first;
    earlier.velocity = earlier_velocity + direction * first.matrix.area();
    return Lumen::inside(outline, earlier, 0).radians();
  }

  /// Returns by what share of the systole the flow within an outline has risen since the frame before.
  TACTUS_PORTABLE float rise(const Outline& outline, const Lumen& lumen, int direction) const {
    return share_of_systole(lumen.radians() - earlier_radians(outline, direction));
  }

  /// Whether a flow like the vessel's begins within an outline. A vein beside it flows all the time.
  TACTUS_PORTABLE bool begins_pulse(const Outline& outline, const Lumen& lumen, int direction) const {
    const float share = share_of_systole(lumen.radians());
    return rise(outline, lumen, direction) > larger(0.3F * share, 0.08F) && share > 0.08F;
  }

  TACTUS_PORTABLE float flow_energy(int direction) const {
    const VesselSample sample = image(direction).at(seed());
    const float now = sample.magnitude > 0 ? squared(sample.flux / sample.magnitude) : 0;
    return now + (has_new_mark() ? 0 : 0.995F * state->flow_energy[direction]);
  }

  TACTUS_PORTABLE int direction() const {
    if (through_plane >= 0) return through_plane;
    int strongest = 0;
    for (int other = 1; other < directions; ++other) {
      if (flow_energy(other) > flow_energy(strongest)) strongest = other;
    }
    return strongest;
  }

  /// Returns the typical magnitude of tissue, from a lattice of pixels.
  template <class Team>
  TACTUS_PORTABLE float level(const Team& team) const {
    constexpr int kSide = 12;
    const Sums<2> sums = team.sum(kSide * kSide, [&](int i) {
      const float magnitude = first.magnitude((2 * (i % kSide) + 1) * first.matrix.width / (2 * kSide),
                                              (2 * (i / kSide) + 1) * first.matrix.height / (2 * kSide));
      return Sums<2>{magnitude, squared(magnitude)};
    });
    return sums.value[0] > 0 ? sums.value[1] / sums.value[0] : 0;
  }
};

/// Keeps what the next frame needs of this one. It runs over the pixels of all directions.
struct KeepVelocity {
  const float* velocity;
  const VesselState* state;
  float* earlier_velocity;
  float* unseen_path;

  TACTUS_PORTABLE void operator()(int i) const {
    earlier_velocity[i] = velocity[i];
    unseen_path[i] = state->unseen_s > 0 ? unseen_path[i] + state->unseen_s * velocity[i] : 0;
  }
};

struct ScoredOutline {
  Outline outline;
  float score;  ///< is the mean of its rays' scores
  float merit;  ///< ranks outlines of different sizes

  /// Texture easily forms a small ring by chance. A large one that is unlike the seed is the organ around it.
  TACTUS_PORTABLE static ScoredOutline rate(const Outline& outline, float score, const Lumen& lumen,
                                            const VesselSample& seed) {
    if (!(score > -1) || lumen.is_air) return {outline, 0, -1};
    return {outline, score, score - 0.6F / outline.radius - larger(lumen.unlikeness(seed) - 0.4F, 0.0F)};
  }
};

/// Each team finds the best circle of one size that holds the mark, or the vessel's last centre. While a
/// pulse is awaited, the size is known, and each team searches one tile of a wider area for it instead.
struct SearchCircles {
  static constexpr int kTiles = 4;  ///< along an axis
  static constexpr int kTeams = kTiles * kTiles;
  static constexpr int kRays = 12;
  static constexpr int kSide = 7;  ///< of the lattice of centres
  struct Scratch {
    Complex rays[kRays];
    Lumen lumens[kSide * kSide];
    bool is_candidate[kSide * kSide];
    float scores[kSide * kSide][kRays];
  };

  VesselScene scene;
  ScoredOutline* best;

  /// Returns where a team's centre lies from the seed. The search ends at a distance of 1.
  TACTUS_PORTABLE static Complex offset(int index, int i, bool is_wide) {
    const int row = i / kSide + (is_wide ? index / kTiles * kSide : 0);
    const int column = i % kSide + (is_wide ? index % kTiles * kSide : 0);
    const float middle = ((is_wide ? kTiles * kSide : kSide) - 1) / 2.0F;
    return Complex{column - middle, row - middle} * (0.89F / middle);
  }

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int index) const {
    constexpr float kUnseenPixels = 3;
    const bool is_wide = scene.awaits_pulse();
    const float radius = is_wide
                             ? scene.state->sure_outline.radius
                             : VesselScene::kLeastRadius * powf(scene.most_radius / VesselScene::kLeastRadius,
                                                                index / (kTeams - 1.0F));
    const float reach = is_wide ? radius + kUnseenPixels : 0.945F * radius;
    const int direction = scene.direction();
    const VesselImage image = scene.image(direction);
    const float level = scene.level(team);
    const Pixel seed = scene.seed();
    const auto circle = [&](int i) {
      const Complex away = offset(index, i, is_wide) * reach;
      return Outline{{seed.x + away.re, seed.y + away.im}, radius, 0, 0};
    };
    team.each(kSide * kSide, [&](int i) {
      if (i < kRays) scratch.rays[i] = phasor(static_cast<float>(i) / kRays);
      scratch.lumens[i] = Lumen::inside(circle(i), image, level);
      scratch.is_candidate[i] = norm(offset(index, i, is_wide)) < 1 &&
                                (!is_wide || scene.begins_pulse(circle(i), scratch.lumens[i], direction));
    });
    team.each(kSide * kSide * kRays, [&](int item) {
      const int i = item / kRays;
      scratch.scores[i][item % kRays] =
          scratch.is_candidate[i] ? scratch.lumens[i].score(image, circle(i), scratch.rays[item % kRays])
                                  : -1;
    });
    const VesselSample at_seed = image.at(seed);
    const auto rated = [&](int i) {
      float sum = 0;
      for (const float of_ray : scratch.scores[i]) sum += of_ray;
      const Lumen& lumen = scratch.lumens[i];
      ScoredOutline scored =
          ScoredOutline::rate(circle(i), sum / kRays, lumen, is_wide ? lumen.typical : at_seed);
      // Of two arteries, the nearer one is meant.
      if (is_wide) scored.merit -= 0.3F * norm(offset(index, i, is_wide));
      return scored;
    };
    const int winner = team.best(kSide * kSide, [&](int i) { return rated(i).merit; });
    team.each(1, [&](int) { best[index] = rated(winner); });
  }
};

}  // namespace tactus::flow
