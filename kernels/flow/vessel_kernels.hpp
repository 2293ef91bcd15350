// Follows a vessel from frame to frame, and measures it.
#pragma once

#include "kernels/flow/vessel_flow.hpp"
#include "kernels/flow/vessel_search.hpp"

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

  struct Fit {
    ScoredOutline scored;
    bool has_jumped;  ///< whether the outline came from the search, and not from the frame before
  };

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int /*index*/) const {
    constexpr float kLongestDiastoleS = 1.5F;
    constexpr float kUsualFrameS = 0.035F;
    const int direction = scene.direction();
    const VesselImage image = scene.image(direction);
    const float level = scene.level(team);
    const bool was_found = !scene.has_new_mark() && scene.state->is_found;
    team.each(kRays, [&](int i) { scratch.rays[i] = phasor(static_cast<float>(i) / kRays); });

    const Fit best = best_fit(team, scratch, image, level, was_found);
    const ScoredOutline& fit = best.scored;
    const float frame_s = times->duration_s > 0 ? times->duration_s : kUsualFrameS;
    const float faint_s = fit.score > kClear ? 0 : scene.state->faint_s + frame_s;
    const bool is_found = faint_s == 0 || (was_found && faint_s < kLongestDiastoleS);

    const Lumen lumen = Lumen::inside(fit.outline, image, level);
    VesselFlow flow{};
    if (is_found) flow = FlowMeasure(image, fit.outline, lumen).measure(team, scratch.total);
    // Air and blank frames give no values. A vessel that was found is looked for in the same place again.
    const bool has_blood = scene.holds_mark() && flow.magnitude > kAirShare * level &&
                           flow.coherence + flow.magnitude / level > 0.8F;
    team.each(kRays, [&](int i) {
      const Complex ray = scratch.rays[i];
      row->points[i] = has_blood ? fit.outline.point(ray, fit.outline.radius_on(ray)) : Pixel{NAN, NAN};
      if (i > 0) return;
      VesselState& state = renewed_state();
      state.direction = direction;
      state.faint_s = is_found ? faint_s : 0;
      state.is_found = is_found && (was_found || has_blood);
      // A vessel that is lost is searched for at the mark again.
      state.has_flowed &= is_found;
      if (has_blood) remember(state, best, flow, lumen.radians());
      write_row(state.meter, fit, flow, has_blood);
    });
  }

  /// Chooses between the outline that was followed and the best circle of the search.
  template <class Team>
  TACTUS_PORTABLE Fit best_fit(const Team& team, Scratch& scratch, const VesselImage& image, float level,
                               bool was_found) const {
    const VesselState& state = *scene.state;
    ScoredOutline fit{state.outline, 0, -1};
    if (was_found) fit = refined(team, scratch, image, level, state.outline, true);
    // Texture would lead the outline away from a vessel that cannot be seen.
    if (fit.score < 0.6F * kClear) fit.outline = state.outline;
    const ScoredOutline& circle =
        circles[team.best(SearchCircles::kTeams, [&](int i) { return circles[i].merit; })];
    if (!(circle.score > 0.6F * kClear) || (fit.score > kClear && fit.outline.resembles(circle.outline)))
      return {fit, false};

    // A vessel that is faint in diastole must not lose against its own texture. But one that only now shows
    // by its flow wins over any still structure that was taken for it.
    const bool is_news =
        !scene.is_confirmed() && fabsf(Lumen::inside(circle.outline, image, level).radians()) > kSureRadians;
    const float record = scene.awaits_pulse() ? fit.merit : larger(fit.merit, state.best_merit);
    const float to_beat = was_found && !is_news ? record + 0.05F : 0;
    if (!scene.awaits_pulse() && circle.merit < to_beat - 0.1F) return {fit, false};
    const ScoredOutline fresh = refined(team, scratch, image, level, circle.outline, false);
    const Lumen lumen = Lumen::inside(fresh.outline, image, level);
    const bool is_same_vessel =
        !scene.awaits_pulse() || scene.begins_pulse(fresh.outline, lumen, scene.direction());
    if (!(fresh.score > kClear && fresh.merit > to_beat && is_same_vessel)) return {fit, false};
    return {fresh, !was_found || !fit.outline.resembles(fresh.outline)};
  }

  /// Adds a frame to the state. A beat of which the outline has missed a part is not counted.
  TACTUS_PORTABLE void remember(VesselState& state, const Fit& best, const VesselFlow& flow,
                                float radians) const {
    const ScoredOutline& fit = best.scored;
    const bool is_clear = fit.score > kClear;
    const bool comes_late =
        best.has_jumped && fabsf(scene.earlier_radians(fit.outline, state.direction)) >
                               0.2F * fabsf(state.has_flowed ? state.systolic_radians : 0.5F);
    const bool leaves_early = state.has_flowed && !is_clear && scene.share_of_systole(state.radians) > 0.7F &&
                              scene.share_of_systole(radians) < 0.25F;
    const float sure_flow = kSureRadians * fit.outline.area();
    state.meter.add(*times, ml_per_s(flow.flow), ml_per_s(sure_flow), is_clear);
    if (comes_late || leaves_early) state.meter.drop_beat();

    const bool is_another = best.has_jumped && !state.has_flowed;
    state.outline = fit.outline;
    state.best_merit = is_another ? fit.merit : larger(fit.merit, 0.99F * state.best_merit);
    state.radians = radians;
    state.systolic_radians *= 0.997F;
    if (is_another || fabsf(radians) > fabsf(state.systolic_radians)) state.systolic_radians = radians;
    state.is_unsure = !is_clear || (state.is_unsure && scene.share_of_systole(radians) < 0.25F);
    state.has_flowed |= fabsf(flow.flow) > sure_flow;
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
    const Sums<3> sums = team.sum(kRays, [&](int i) {
      const float score = scratch.scores[i] / kRays;
      return Sums<3>{score, score * scratch.rays[i].re, score * scratch.rays[i].im};
    });
    // Edges on one side only are those of something else, such as the skin.
    const float score = sums.value[0] - (is_known ? 0 : hypotf(sums.value[1], sums.value[2]));
    const Pixel inside = is_known || scene.awaits_pulse() ? outline.centre : scene.seed();
    return ScoredOutline::rate(outline, score, lumen, image.at(inside));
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
      // An edge far from a known outline may be a neighbour's.
      const float move = scratch.moves[i].value[1];
      const float weight = scratch.moves[i].value[0] / kRays / (is_known ? 1 + squared(move) : 1);
      const float pull = weight * move;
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
