#include "recon/mri/phantom/physiology.hpp"

#include <cmath>
#include <numbers>

namespace tactus::mri {
namespace {

constexpr double kTurnRad = 2 * std::numbers::pi;

/// Returns a number from −1 to 1 that depends on the arguments alone, so that frames come in any order.
double drawn_for(std::uint32_t subject, int index) {
  // This is SplitMix64, which is far cheaper to start than the standard library's generators.
  std::uint64_t bits = ((std::uint64_t{subject} << 32) + index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return std::ldexp(bits >> 32, -31) - 1;
}

/// Beats differ from their mean length by up to a fifth.
double beat_start_frames(const Physiology& body, int beat) {
  const double jitter = body.subject && beat > 0 ? 0.1 * drawn_for(*body.subject, beat) : 0;
  return body.frames_per_beat * (beat + jitter);
}

/// Goes from 0 to 1 and back; systole takes about a third of the beat.
double contraction_at(double beat_rad) {
  return (1 - std::cos(beat_rad + 0.5 * (1 - std::cos(beat_rad)))) / 2;
}

double ectopic_contraction(const Physiology& body, double time_frames) {
  constexpr double kCoupling = 0.75;  // as a share of the beat before
  constexpr double kLengthBeats = 0.8;
  constexpr double kStrength = 0.6;
  const int beat = *body.events.ectopic_beat;
  const double start = std::lerp(beat_start_frames(body, beat - 1), beat_start_frames(body, beat), kCoupling);
  const double share = (time_frames - start) / (kLengthBeats * body.frames_per_beat);
  return share > 0 && share < 1 ? kStrength * contraction_at(kTurnRad * share) : 0;
}

/// The pace wavers, so that no two breaths meet the beats alike.
double breath_at(std::uint32_t subject, double time_beats) {
  constexpr double kBeatsPerBreath = 4.37;
  const double breath_rad = kTurnRad * (time_beats / kBeatsPerBreath + drawn_for(subject, 0));
  return std::sin(breath_rad + 0.4 * std::sin(breath_rad / std::numbers::e));
}

/// A gamma variate that peaks at 1, and leaves a quarter of that for the agent that circulates.
double first_pass(double since_arrival_beats, double rise_beats) {
  if (since_arrival_beats <= 0) return 0;
  const double time = since_arrival_beats / rise_beats;
  const double passing = std::pow(time * std::exp(1 - time), 3);
  return time < 1 ? passing : std::lerp(0.25, 1.0, passing);
}

}  // namespace

BodyState Physiology::at(double time_frames) const {
  const double time_beats = time_frames / frames_per_beat;
  int beat = static_cast<int>(std::floor(time_beats + 0.5));
  if (time_frames < beat_start_frames(*this, beat)) --beat;
  const double start = beat_start_frames(*this, beat);

  BodyState state;
  state.beat = beat;
  state.beat_frames = beat_start_frames(*this, beat + 1) - start;
  state.beat_rad = kTurnRad * (time_frames - start) / state.beat_frames;
  if (events.ectopic_beat != beat) state.contraction = contraction_at(state.beat_rad);
  if (events.ectopic_beat)
    state.contraction += (1 - state.contraction) * ectopic_contraction(*this, time_frames);
  if (subject) state.breath = breath_at(*subject, time_beats);
  if (events.bolus_frame) {
    const double since_beats = (time_frames + 0.5 - *events.bolus_frame) / frames_per_beat;
    state.bolus_right = first_pass(since_beats, 1);
    state.bolus_left = first_pass(since_beats - 1, 1.3);
    state.bolus_muscle = first_pass(since_beats - 2, 2);
  }
  if (const auto& frames = events.lesion_frames)
    state.has_lesion = time_frames + 0.5 >= frames->first && time_frames + 0.5 < frames->end;
  if (events.catheter) state.catheter_beats = time_beats;
  return state;
}

}  // namespace tactus::mri
