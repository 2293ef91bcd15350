// Follows a vessel from frame to frame, and measures it.
#pragma once

#include "kernels/flow/vessel_flow.hpp"
#include "kernels/flow/vessel_memory.hpp"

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
    constexpr float kLongestDiastoleS = 1.5F;
    constexpr float kUsualFrameS = 0.035F;
    const int direction = scene.direction();
    const VesselImage image = scene.image(direction);
    const float level = scene.level(team);
    const bool was_found = !scene.has_new_mark() && scene.state->is_found;
    const bool is_without_pulse = !scene.has_new_mark() && scene.state->has_pulsed &&
                                  scene.state->unsure_s > kLongestDiastoleS &&
                                  fabsf(scene.share_of_systole(scene.state->radians)) > 0.1F;
    team.each(kRays, [&](int i) { scratch.rays[i] = phasor(static_cast<float>(i) / kRays); });

    VesselFit best = best_fit(team, scratch, image, level, was_found);
    const ScoredOutline& fit = best.scored;
    best.has_missed_flow = has_missed_flow(team, scene, fit.outline);
    const float frame_s = times->duration_s > 0 ? times->duration_s : kUsualFrameS;
    const float faint_s = fit.score > kClearScore ? 0 : scene.state->faint_s + frame_s;
    const bool is_found = faint_s == 0 || (was_found && faint_s < kLongestDiastoleS);

    const Lumen lumen = Lumen::inside(fit.outline, image, level);
    VesselFlow flow{};
    if (is_found) flow = FlowMeasure(image, fit.outline, lumen).measure(team, scratch.total);
    // Air and blank frames give no values. A vessel that was found is looked for in the same place again.
    const bool is_mistakable = (scene.awaits_pulse() && scene.begins_pulse(fit.outline, lumen, direction) &&
                                has_rival(fit.outline)) ||
                               (!scene.has_new_mark() && scene.state->is_mistakable);
    const bool has_blood = scene.holds_mark() && !is_mistakable && flow.magnitude > kAirShare * level &&
                           flow.coherence + flow.magnitude / level > 0.8F;
    // An outline that has held a flow without a pulse for so long lies on another vessel. It is followed, but
    // not shown.
    const bool is_shown = has_blood && !is_without_pulse;
    team.each(kRays, [&](int i) {
      const Complex ray = scratch.rays[i];
      row->points[i] = is_shown ? fit.outline.point(ray, fit.outline.radius_on(ray)) : Pixel{NAN, NAN};
      if (i > 0) return;
      VesselState& state = renewed_state();
      state.direction = direction;
      state.faint_s = is_found ? faint_s : 0;
      state.is_found = is_found && (was_found || has_blood);
      // A vessel that is lost is searched for at the mark again.
      state.has_flowed &= is_found;
      state.is_mistakable = is_mistakable;
      if (!is_found) state.meter.drop_beats();
      if (has_blood) {
        const float sure_flow = kSureRadians * fit.outline.area();
        state.meter.add(*times, ml_per_s(flow.flow), ml_per_s(sure_flow), faint_s == 0);
        remember(scene, best, lumen, fabsf(flow.flow) > sure_flow);
      }
      state.unseen_s = state.faint_s > 0 ? frame_s : 0;
      state.unsure_s = state.is_unsure ? state.unsure_s + frame_s : 0;
      write_row(state.meter, fit, flow, is_shown);
    });
  }

  /// Chooses between the outline that was followed and the best circle of the search.
  template <class Team>
  TACTUS_PORTABLE VesselFit best_fit(const Team& team, Scratch& scratch, const VesselImage& image,
                                     float level, bool was_found) const {
    const VesselState& state = *scene.state;
    ScoredOutline fit{state.outline, 0, -1};
    if (was_found) fit = refined(team, scratch, image, level, state.outline, true);
    // Texture would lead the outline away from a vessel that cannot be seen.
    if (fit.score < 0.6F * kClearScore) fit.outline = state.outline;
    const ScoredOutline& circle =
        circles[team.best(SearchCircles::kTeams, [&](int i) { return circles[i].merit; })];
    if (!(circle.score > 0.6F * kClearScore) ||
        (fit.score > kClearScore && fit.outline.resembles(circle.outline)))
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
    const int direction = scene.direction();
    const bool is_same_vessel = !scene.awaits_pulse() || scene.begins_pulse(fresh.outline, lumen, direction);
    // An outline that has no part in the pulse lies on a vein, however clear that is.
    const bool is_on_vein =
        scene.awaits_pulse() && scene.rise(fit.outline, Lumen::inside(fit.outline, image, level), direction) <
                                    0.2F * scene.rise(fresh.outline, lumen, direction);
    if (!(fresh.score > kClearScore && (fresh.merit > to_beat || is_on_vein) && is_same_vessel))
      return {fit, false};
    return {fresh, !was_found || !fit.outline.resembles(fresh.outline)};
  }

  /// Whether the search has found a pulse in a second vessel, which is about as near to the last sure place.
  TACTUS_PORTABLE bool has_rival(const Outline& found) const {
    constexpr float kLeastLeadPixels = 2;
    const Outline& last = scene.state->sure_outline;
    for (int i = 0; i < SearchCircles::kTeams; ++i) {
      const Outline& other = circles[i].outline;
      if (circles[i].score > kClearScore && other.distance_to(found) > 1.5F * found.radius &&
          other.distance_to(last) < found.distance_to(last) + kLeastLeadPixels)
        return true;
    }
    return false;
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
                                 bool is_shown) const {
    const auto if_found = [&](float value) { return is_shown ? value : NAN; };
    row->found = is_shown ? 1 : 0;
    row->flow_ml_per_s = if_found(ml_per_s(flow.flow));
    row->peak_velocity_cm_per_s = if_found(flow.peak / scene.first.radians_per_cm_s);
    row->stroke_volume_ml = if_found(meter.stroke_volume_ml());
    row->beat_volume_ml = if_found(meter.volume_ml(*times));
    row->beat_duration_ms = if_found(1000 * meter.beat_s());
    row->beats = meter.beats();
    row->area_mm2 = if_found(fit.outline.area() * pixel_area_mm2);
    row->quality = is_shown ? clamped(fit.score / 0.6F, 0.0F, 1.0F) : 0;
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
