// Finds the vessel around a point, and follows it from frame to frame.
#pragma once

#include "kernels/flow/beat_meter.hpp"
#include "kernels/flow/velocity_kernels.hpp"
#include "kernels/flow/vessel_flow.hpp"

namespace tactus::flow {

/// A frame's result. It is all floats, and NaN where it has no value.
struct VesselRow {
  static constexpr int kPoints = 32;

  float found;
  float flow_ml_per_s;
  float peak_velocity_cm_per_s;
  float stroke_volume_ml;
  float beat_volume_ml;
  float beat_duration_ms;
  float beats;
  float area_mm2;
  float quality;
  Pixel points[kPoints];
};

/// It starts as zeros.
struct VesselState {
  Pixel mark;
  bool has_mark;
  bool is_found;
  bool has_flowed;   ///< whether flow has confirmed that the outline is a vessel
  int faint_frames;  ///< have passed since the outline was last clear
  float best_merit;  ///< of the last few beats
  Outline outline;
  float flow_energy[kMostDirections];
  int direction;
  BeatMeter meter;
};

/// What the search and the tracking both start from.
struct VesselScene {
  static constexpr float kLeastRadius = 1.75F;

  VesselImage first;  ///< is the first direction; the others' velocities follow it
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
  TACTUS_PORTABLE Pixel seed() const { return is_confirmed() ? state->outline.centre : mark; }

  TACTUS_PORTABLE VesselImage image(int direction) const {
    return {first.matrix, first.image, first.velocity + direction * first.matrix.area(),
            first.radians_per_cm_s};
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

/// Finds the best circle of one size that holds the mark, or the vessel's last centre.
struct SearchCircles {
  static constexpr int kSizes = 16;
  static constexpr int kRays = 12;
  static constexpr int kSide = 7;  ///< of the lattice of centres
  struct Scratch {
    Complex rays[kRays];
    Lumen lumens[kSide * kSide];
    float scores[kSide * kSide][kRays];
  };

  VesselScene scene;
  ScoredOutline* best;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int size) const {
    const float radius = VesselScene::kLeastRadius *
                         powf(scene.most_radius / VesselScene::kLeastRadius, size / (kSizes - 1.0F));
    const VesselImage image = scene.image(scene.direction());
    const float level = scene.level(team);
    const Pixel seed = scene.seed();
    const auto offset = [](int i) {
      constexpr int kMiddle = kSide / 2;
      const int row = i / kSide;
      return Complex{0.28F * (i % kSide - kMiddle), 0.28F * (row - kMiddle)};
    };
    const auto circle = [&](int i) {
      return Outline{{seed.x + radius * offset(i).re, seed.y + radius * offset(i).im}, radius, 0, 0};
    };
    team.each(kSide * kSide, [&](int i) {
      if (i < kRays) scratch.rays[i] = phasor(static_cast<float>(i) / kRays);
      scratch.lumens[i] = Lumen::inside(circle(i), image, level);
    });
    team.each(kSide * kSide * kRays, [&](int item) {
      const int i = item / kRays;
      scratch.scores[i][item % kRays] =
          norm(offset(i)) < 0.9F ? scratch.lumens[i].score(image, circle(i), scratch.rays[item % kRays]) : -1;
    });
    const VesselSample at_seed = image.at(seed);
    const auto rated = [&](int i) {
      float sum = 0;
      for (const float of_ray : scratch.scores[i]) sum += of_ray;
      return ScoredOutline::rate(circle(i), sum / kRays, scratch.lumens[i], at_seed);
    };
    const int winner = team.best(kSide * kSide, [&](int i) { return rated(i).merit; });
    team.each(1, [&](int) { best[size] = rated(winner); });
  }
};

/// Fits the outline to the frame, and measures. It runs as one team.
struct TrackVessel {
  static constexpr int kRays = VesselRow::kPoints;
  static constexpr int kSteps = 15;  ///< along a ray
  static constexpr float kClear = 0.25F;
  static constexpr float kSureRadians = 0.2F;  ///< A mean phase of this size is flow, and no noise.
  struct Scratch {
    Complex rays[kRays];
    float edges[kRays][kSteps];
    float scores[kRays];
    Sums<2> moves[kRays];  ///< has a weight, and how far the edge lies outside the outline
    TeamTotal<FlowMeasure::Total::kCount> total;
  };

  VesselScene scene;
  const ScoredOutline* circles;
  const FrameTimes* times;
  float pixel_area_mm2;
  VesselRow* row;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int /*index*/) const {
    constexpr int kMostFaintFrames = 100;
    const int direction = scene.direction();
    const VesselImage image = scene.image(direction);
    const float level = scene.level(team);
    const bool was_found = !scene.has_new_mark() && scene.state->is_found;
    team.each(kRays, [&](int i) { scratch.rays[i] = phasor(static_cast<float>(i) / kRays); });

    ScoredOutline fit{scene.state->outline, 0, -1};
    if (was_found) fit = refined(team, scratch, image, level, fit.outline, true);
    const ScoredOutline& circle =
        circles[team.best(SearchCircles::kSizes, [&](int i) { return circles[i].merit; })];
    // A vessel that is faint in diastole must not lose against its own texture. But one that only now shows
    // by its flow wins over any still structure that was taken for it.
    const VesselSample inside = Lumen::inside(circle.outline, image, level).typical;
    const bool is_news = !scene.is_confirmed() && fabsf(inside.flux) > kSureRadians * inside.magnitude;
    const float to_beat = was_found && !is_news ? larger(fit.merit, scene.state->best_merit) + 0.05F : 0;
    const bool is_tracked = was_found && fit.outline.resembles(circle.outline);
    if (!is_tracked && circle.score > 0.8F * kClear && circle.merit > to_beat - 0.1F) {
      const ScoredOutline fresh = refined(team, scratch, image, level, circle.outline, false);
      if (fresh.score > kClear && fresh.merit > to_beat) fit = fresh;
    }
    const int faint_frames = fit.score > kClear ? 0 : scene.state->faint_frames + 1;
    const bool is_found = faint_frames == 0 || (was_found && faint_frames < kMostFaintFrames);

    VesselFlow flow{};
    if (is_found) {
      flow = FlowMeasure(image, fit.outline, Lumen::inside(fit.outline, image, level))
                 .measure(team, scratch.total);
    }
    // Air and blank frames give no values. A vessel that was found is looked for in the same place again.
    const bool has_blood = scene.holds_mark() && flow.magnitude > kAirShare * level &&
                           flow.coherence + flow.magnitude / level > 0.8F;
    team.each(kRays, [&](int i) {
      const Complex ray = scratch.rays[i];
      row->points[i] = has_blood ? fit.outline.point(ray, fit.outline.radius_on(ray)) : Pixel{NAN, NAN};
      if (i > 0) return;
      VesselState& state = renewed_state();
      state.direction = direction;
      state.faint_frames = is_found ? faint_frames : 0;
      state.is_found = is_found && (was_found || has_blood);
      if (has_blood) {
        state.outline = fit.outline;
        state.best_merit = was_found && !is_news ? larger(fit.merit, 0.99F * state.best_merit) : fit.merit;
        const float sure_flow = kSureRadians * fit.outline.area();
        state.has_flowed |= fabsf(flow.flow) > sure_flow;
        state.meter.add(*times, ml_per_s(flow.flow), ml_per_s(sure_flow));
      }
      write_row(state.meter, fit, flow, has_blood);
    });
  }

  TACTUS_PORTABLE VesselState& renewed_state() const {
    float energies[kMostDirections] = {};
    for (int i = 0; i < scene.directions; ++i) energies[i] = scene.flow_energy(i);
    VesselState& state = *scene.state;
    if (scene.has_new_mark()) {
      state = VesselState();
      state.mark = scene.mark;
      state.has_mark = true;
    }
    for (int i = 0; i < kMostDirections; ++i) state.flow_energy[i] = energies[i];
    return state;
  }

  TACTUS_PORTABLE float ml_per_s(float radians_px2) const {
    return radians_px2 / scene.first.radians_per_cm_s * pixel_area_mm2 / 100;
  }

  TACTUS_PORTABLE void write_row(const BeatMeter& meter, const ScoredOutline& fit, const VesselFlow& flow,
                                 bool has_blood) const {
    const auto if_found = [&](float value) { return has_blood ? value : NAN; };
    row->found = has_blood ? 1 : 0;
    row->flow_ml_per_s = if_found(ml_per_s(flow.flow));
    row->peak_velocity_cm_per_s = if_found(flow.peak / scene.first.radians_per_cm_s);
    row->stroke_volume_ml = if_found(meter.stroke_volume_ml());
    row->beat_volume_ml = if_found(meter.volume_ml(*times));
    row->beat_duration_ms = if_found(1000 * meter.beat_s());
    row->beats = meter.beats();
    row->area_mm2 = if_found(fit.outline.area() * pixel_area_mm2);
    row->quality = has_blood ? clamped(fit.score / 0.6F, 0.0F, 1.0F) : 0;
  }

  /// Moves the outline to the edges near it. Where they are faint, a known outline stays as it was.
  template <class Team>
  TACTUS_PORTABLE ScoredOutline refined(const Team& team, Scratch& scratch, const VesselImage& image,
                                        float level, const Outline& start, bool is_known) const {
    constexpr int kPasses = 3;
    Outline outline = start;
    for (int pass = 0; pass < kPasses; ++pass) {
      const float range = pass == 0 ? clamped(0.7F * outline.radius, 1.5F, 3.0F) : 1.4F;
      find_edges(team, scratch, image, Lumen::inside(outline, image, level), outline, range);
      outline = moved(team, scratch, outline, start, is_known);
    }
    const Lumen lumen = Lumen::inside(outline, image, level);
    team.each(kRays, [&](int i) { scratch.scores[i] = lumen.score(image, outline, scratch.rays[i]); });
    const float score = team.sum(kRays, [&](int i) { return Sums<1>{scratch.scores[i]}; }).value[0] / kRays;
    return ScoredOutline::rate(outline, score, lumen, image.at(is_known ? outline.centre : scene.seed()));
  }

  template <class Team>
  TACTUS_PORTABLE static void find_edges(const Team& team, Scratch& scratch, const VesselImage& image,
                                         const Lumen& lumen, const Outline& outline, float range) {
    constexpr float kNoise = 0.08F;
    const auto offset = [&](int step) { return range * (2.0F * step / (kSteps - 1) - 1); };
    team.each(kRays * kSteps, [&](int item) {
      const Complex ray = scratch.rays[item / kSteps];
      const float distance = larger(outline.radius_on(ray) + offset(item % kSteps), 0.7F);
      scratch.edges[item / kSteps][item % kSteps] =
          larger(lumen.edge(image, outline, ray, distance, 0.7F) - kNoise, 0.0F);
    });
    team.each(kRays, [&](int ray) {
      float strongest = 0;
      float weight = 0;
      float moment = 0;
      for (int step = 0; step < kSteps; ++step) {
        const float edge = scratch.edges[ray][step];
        strongest = larger(strongest, edge);
        weight += edge * edge * edge;
        moment += edge * edge * edge * offset(step);
      }
      scratch.moves[ray] = {squared(strongest / (strongest + 0.15F)), weight > 0 ? moment / weight : 0};
    });
  }

  /// Takes a step of least squares for each of the five numbers, which are almost independent.
  template <class Team>
  TACTUS_PORTABLE Outline moved(const Team& team, const Scratch& scratch, const Outline& outline,
                                const Outline& start, bool is_known) const {
    const Sums<6> sums = team.sum(kRays, [&](int i) {
      const Complex ray = scratch.rays[i];
      const Complex twice = ray * ray;
      const float weight = scratch.moves[i].value[0] / kRays;
      const float pull = weight * scratch.moves[i].value[1];
      return Sums<6>{weight, 2 * pull * ray.re,   2 * pull * ray.im,
                     pull,   2 * pull * twice.re, 2 * pull * twice.im};
    });
    const auto step = [&](int index, float now, float wanted, float stiffness) {
      return now + (sums.value[index] + stiffness * (wanted - now)) / (sums.value[0] + stiffness);
    };
    const float stiffness = is_known ? 0.15F : 0.02F;
    const Extent matrix = scene.first.matrix;
    const float radius = clamped(step(3, outline.radius, start.radius, stiffness), VesselScene::kLeastRadius,
                                 scene.most_radius);
    const float most = 0.2F * radius;
    return {{clamped(step(1, outline.centre.x, start.centre.x, 0.04F), 0.0F, matrix.width - 1.0F),
             clamped(step(2, outline.centre.y, start.centre.y, 0.04F), 0.0F, matrix.height - 1.0F)},
            radius,
            clamped(step(4, outline.along, 0.9F * start.along, 2 * stiffness), -most, most),
            clamped(step(5, outline.across, 0.9F * start.across, 2 * stiffness), -most, most)};
  }
};

}  // namespace tactus::flow
