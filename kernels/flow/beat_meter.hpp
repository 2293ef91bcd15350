// Divides a flow curve into heartbeats, and integrates each.
#pragma once

#include "kernels/math/pixel_math.hpp"

namespace tactus::flow {

/// When a frame was measured. What is unknown is NaN.
struct FrameTimes {
  double middle_s;
  double trigger_s;  ///< is the time of the last cardiac trigger
  float duration_s;
};

/// It starts as zeros. A beat counts only if it was seen whole, and once it is confirmed.
class BeatMeter {
 public:
  /// A curve that swings by less than `least_swing` has no beats, unless triggers mark them. A beat counts
  /// only if the vessel `is_clear` where its flow is greatest, and in the frame after that.
  TACTUS_PORTABLE void add(const FrameTimes& times, float flow, float least_swing, bool is_clear) {
    constexpr float kLongestStepS = 0.15F;  // A longer gap may hide much of a systole.
    constexpr double kLongestBeatS = 3;
    const double now_s = std::isfinite(times.middle_s) ? times.middle_s : last_.time_s + times.duration_s;
    const auto step_s = static_cast<float>(now_s - last_.time_s);
    // A curve that starts within an upstroke does not show its foot.
    const bool shows_foot = step_s_ > 0;
    has_ended_oddly_ = false;
    if (has_sample_ && step_s >= 0 && step_s <= kLongestStepS) {
      integrate(step_s, flow);
    } else {
      drop_beats();
      slope_ = step_s_ = 0;
      last_ = before_ = {now_s, flow, 0};
      if (!has_sample_) highest_ = lowest_ = flow;
    }
    has_sample_ = std::isfinite(now_s);
    if (now_s - times.trigger_s < kLongestBeatS) follow_trigger(times);
    if (!has_trigger_ || now_s - trigger_s_ > kLongestBeatS) follow_curve(least_swing, shows_foot);
    if (fabsf(flow) >= greatest_flow_) {
      greatest_flow_ = fabsf(flow);
      was_clear_ = is_clear;
    } else if (fabsf(before_.flow) == greatest_flow_) {
      was_clear_ &= is_clear;
    }
  }

  /// The current beat will not be counted, nor will one that awaits its confirmation.
  TACTUS_PORTABLE void drop_beats() { is_whole_ = has_foot_ = is_pending_ = false; }
  /// Only the current beat will not be counted.
  TACTUS_PORTABLE void drop_current_beat() { is_whole_ = has_foot_ = false; }
  /// Counts the beat that has ended, if that is still open.
  TACTUS_PORTABLE void confirm() {
    if (!is_pending_) return;
    is_pending_ = false;
    ++beats_;
    counted_ = pending_;
  }
  /// Whether the last frame has ended a beat, other than by a trigger at the flow with which the beat began.
  TACTUS_PORTABLE bool has_ended_oddly() const { return has_ended_oddly_; }

  TACTUS_PORTABLE int beats() const { return beats_; }
  TACTUS_PORTABLE float stroke_volume_ml() const { return beats_ > 0 ? counted_.volume_ml : NAN; }
  TACTUS_PORTABLE float beat_s() const { return beats_ > 0 ? counted_.duration_s : NAN; }
  /// Returns the volume from the start of this beat to the end of the last frame.
  TACTUS_PORTABLE float volume_ml(const FrameTimes& times) const {
    return is_whole_ && was_clear_ ? last_.volume_ml + last_.flow * times.duration_s / 2 : NAN;
  }

 private:
  struct Sample {
    double time_s;
    float flow;
    float volume_ml;  ///< since the beat began
  };

  struct Beat {
    float volume_ml;
    float duration_s;
  };

  static constexpr double kShortestBeatS = 0.25;

  /// Takes trapezoids, less their error by the curvature, which matters where a frame was dropped.
  TACTUS_PORTABLE void integrate(float step_s, float flow) {
    before_ = last_;
    last_ = {before_.time_s + step_s, flow, before_.volume_ml + step_s * (before_.flow + flow) / 2};
    if (step_s == 0) return;
    const float slope = (flow - before_.flow) / step_s;
    // Even steps need no correction over a whole beat, so only what exceeds the shorter one gets it.
    if (const float shorter = smaller(step_s, step_s_), longer = larger(step_s, step_s_); shorter > 0) {
      const float curvature = 2 * (slope - slope_) / (shorter + longer);
      last_.volume_ml -= curvature * longer * (squared(longer) - squared(shorter)) / 24;
    }
    slope_ = slope;
    step_s_ = step_s;
  }

  /// Interpolates between the last two samples. Before them, the flow is taken as constant.
  TACTUS_PORTABLE Sample sample_at(double time_s) const {
    const auto after_s = static_cast<float>(time_s - before_.time_s);
    const float flow = before_.flow + slope_ * larger(after_s, 0.0F);
    return {time_s, flow, before_.volume_ml + after_s * (before_.flow + flow) / 2};
  }

  TACTUS_PORTABLE void begin_beat(const Sample& start, bool ends_whole_beat) {
    constexpr float kMostChange = 0.12F;  // of the greatest flow
    // If the beat before is still open, nothing in this one has shown the vessel.
    is_pending_ = is_whole_ && was_clear_ && ends_whole_beat && !is_pending_;
    pending_ = {start.volume_ml, static_cast<float>(start.time_s - began_s_)};
    has_ended_oddly_ =
        is_pending_ && (direction_ != 0 || fabsf(start.flow - first_flow_) > kMostChange * greatest_flow_);
    first_flow_ = start.flow;
    last_.volume_ml -= start.volume_ml;
    began_s_ = start.time_s;
    greatest_flow_ = 0;
    is_whole_ = true;
    has_foot_ = false;
  }

  TACTUS_PORTABLE void follow_trigger(const FrameTimes& times) {
    if (has_trigger_ && fabs(times.trigger_s - trigger_s_) < kShortestBeatS) return;
    has_trigger_ = true;
    trigger_s_ = times.trigger_s;
    // A frame tells of a trigger only if that came before its start.
    if (trigger_s_ >= before_.time_s - 1.5F * times.duration_s) {
      begin_beat(sample_at(trigger_s_), direction_ == 0);
    } else {
      is_whole_ = false;
    }
    direction_ = 0;
  }

  /// A beat begins at the foot of the upstroke, where the tangent meets the curve's lowest level.
  TACTUS_PORTABLE void follow_curve(float least_swing, bool shows_foot) {
    constexpr float kMemoryS = 6;
    constexpr float kLongestRiseS = 0.08F;
    const float earlier_swing = highest_ - lowest_;
    highest_ = larger(highest_ - earlier_swing * step_s_ / kMemoryS, last_.flow);
    lowest_ = smaller(lowest_ + earlier_swing * step_s_ / kMemoryS, last_.flow);
    const int direction = highest_ + lowest_ >= 0 ? 1 : -1;
    const float base = direction > 0 ? lowest_ : highest_;
    const float swing = highest_ - lowest_;
    const float height = direction * (last_.flow - base);
    const float low = swing / 4;
    if (const float from = direction * (before_.flow - base); from <= low && height > low && slope_ != 0) {
      const Sample crossing = sample_at(before_.time_s + (low - from) / fabsf(slope_));
      const float rise_s = smaller(low / fabsf(slope_), kLongestRiseS);
      foot_ = {crossing.time_s - rise_s, base, crossing.volume_ml - rise_s * (crossing.flow + base) / 2};
      has_foot_ = shows_foot;
    }
    if (!has_foot_ || height < 0.6F * swing || swing < least_swing) return;
    has_foot_ = false;
    if (is_whole_ && direction == direction_ && foot_.time_s - began_s_ < kShortestBeatS) return;
    // What came before a far larger upstroke was noise.
    begin_beat(foot_, direction == direction_ && swing < 2 * earlier_swing);
    direction_ = direction;
  }

  Sample before_;
  Sample last_;
  Sample foot_;
  double began_s_;
  double trigger_s_;
  float slope_;
  float step_s_;
  float highest_;
  float lowest_;
  float greatest_flow_;  ///< of this beat, without its sign
  float first_flow_;     ///< of this beat
  Beat pending_;
  Beat counted_;
  int beats_;
  int direction_;  ///< is the sign of the upstroke that began this beat, or 0 if a trigger did
  bool has_sample_;
  bool has_trigger_;
  bool has_foot_;
  bool is_whole_;
  bool is_pending_;
  bool has_ended_oddly_;
  bool was_clear_;  ///< at the greatest flow
};

}  // namespace tactus::flow
