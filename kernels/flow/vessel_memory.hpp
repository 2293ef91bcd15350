// Judges from frame to frame whether an outline is still the marked vessel, and which beats it has seen
// whole.
#pragma once

#include "kernels/flow/vessel_search.hpp"

namespace tactus::flow {

inline constexpr float kClearScore = 0.25F;
inline constexpr float kSureRadians = 0.2F;  ///< A mean phase of this size is flow, and no noise.

/// A frame's outline, and how it has come about.
struct VesselFit {
  ScoredOutline scored;
  bool has_jumped;               ///< whether the outline came from the search, and not from the frame before
  bool has_missed_flow = false;  ///< whether the outline lay beside the flow while it was faint
};

/// Compares what has flowed, while the outline was faint, in its place then and in its place now.
template <class Team>
TACTUS_PORTABLE bool has_missed_flow(const Team& team, const VesselScene& scene, const Outline& outline) {
  constexpr int kPlaces = 32;
  constexpr float kMostMissedS = 0.006F;  // at the systole's flow; a beat has about 0.17 s of that
  const VesselState& state = *scene.state;
  if (!scene.is_confirmed() || !(state.unseen_s > 0) || outline.distance_to(state.outline) < 1) return false;
  VesselImage path = scene.first;
  path.velocity = scene.unseen_path + scene.direction() * path.matrix.area();
  const Sums<4> sums = team.sum(kPlaces, [&](int i) {
    constexpr float kGoldenTurns = 0.381966F;
    const Complex ray = phasor(kGoldenTurns * i);
    const float distance = 0.8F * outline.radius * sqrtf((i + 0.5F) / kPlaces);
    const VesselSample now = path.at(outline.point(ray, distance));
    const VesselSample before = path.at(state.outline.point(ray, distance));
    return Sums<4>{now.flux, now.magnitude, before.flux, before.magnitude};
  });
  const float missed = sums.value[0] / sums.value[1] - sums.value[2] / sums.value[3];
  return !(fabsf(scene.share_of_systole(missed)) < kMostMissedS);
}

/// Returns whether the outline holds a pulse. A vein that lands in it raises the flow in one frame only.
TACTUS_PORTABLE bool follow_rise(VesselState& state, float step) {
  constexpr float kMostOfOneFrame = 0.2F;
  constexpr float kLeastRise = 0.33F;
  state.rise = state.has_flowed ? larger(0.9F * state.rise + smaller(step, kMostOfOneFrame), 0.0F) : 0;
  return state.rise > kLeastRise;
}

/// Adds a frame to the state, whose meter has had its flow. A beat of which the outline has missed a part is
/// not counted, and one that ends in doubt waits until a pulse shows where the vessel is.
TACTUS_PORTABLE void remember(const VesselScene& scene, const VesselFit& best, const Lumen& lumen,
                              bool has_sure_flow) {
  VesselState& state = *scene.state;
  const ScoredOutline& fit = best.scored;
  const float radians = lumen.radians();
  const bool is_clear = fit.score > kClearScore;
  const bool comes_late =
      best.has_jumped && fabsf(scene.earlier_radians(fit.outline, state.direction)) >
                             0.2F * fabsf(state.has_flowed ? state.systolic_radians : 0.5F);
  const bool leaves_early = state.has_flowed && !is_clear && scene.share_of_systole(state.radians) > 0.7F &&
                            scene.share_of_systole(radians) < 0.25F;
  // It has lain on something else if it held a flow while it was clear, or has wandered while it was unsure.
  const bool leaves_another =
      best.has_jumped && state.has_flowed &&
      ((!(state.unseen_s > 0) && fabsf(scene.share_of_systole(state.radians)) > 0.1F) ||
       !state.sure_outline.resembles(state.outline));
  if (comes_late) state.meter.drop_current_beat();
  if (leaves_early || leaves_another || best.has_missed_flow) state.meter.drop_beats();

  const bool is_another = best.has_jumped && !state.has_flowed;
  state.outline = fit.outline;
  state.best_merit = is_another ? fit.merit : larger(fit.merit, 0.99F * state.best_merit);
  state.radians = radians;
  state.systolic_radians *= 0.997F;
  if (is_another || fabsf(radians) > fabsf(state.systolic_radians)) state.systolic_radians = radians;
  const bool had_flowed = state.has_flowed;
  state.has_flowed |= has_sure_flow;

  const float step = scene.rise(fit.outline, lumen, state.direction);
  const bool holds_pulse = follow_rise(state, step);
  // A flow that sets in at once is a pulse, or a vein that has landed in the outline.
  const bool sets_in =
      state.has_pulsed && fabsf(step) > 0.25F && step * scene.share_of_systole(radians) > step * step / 2;
  state.has_pulsed |= holds_pulse && is_clear;
  const bool shows_vessel = state.has_pulsed ? holds_pulse : scene.share_of_systole(radians) >= 0.25F;
  state.is_unsure =
      !is_clear || ((state.is_unsure || sets_in || state.meter.has_ended_oddly()) && !shows_vessel);
  if (!state.is_unsure) state.meter.confirm();
  if (!state.is_unsure || !had_flowed) state.sure_outline = fit.outline;
}

}  // namespace tactus::flow
