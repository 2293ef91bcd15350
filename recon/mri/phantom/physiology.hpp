// The heart phantom's course in time: beats, breathing and events. Times are in frames, and frame n lasts
// from n − ½ to n + ½. Everything slows down with more frames a beat.
#pragma once

#include <cstdint>
#include <optional>

namespace tactus::mri {

/// An event changes nothing before it begins, and never the noise. So the difference from the phantom
/// without it is the event alone.
struct HeartEvents {
  struct Frames {
    int first;
    int end;  ///< The first one without.
  };

  bool catheter = false;  ///< A bright tip wanders through the heart, and never repeats its way.
  /// This beat, counted from 0, comes a quarter of a beat early and is weak. A pause follows it.
  std::optional<int> ectopic_beat = {};
  /// Contrast agent reaches the right ventricle, a beat later the left one, and after another the muscle.
  std::optional<int> bolus_frame = {};
  std::optional<Frames> lesion_frames = {};  ///< A small bright spot in the septum.
};

/// The default is the end of diastole, halfway through a breath, without events.
struct BodyState {
  double beat_rad = 0;     ///< The phase of the regular beat, which an ectopic one does not disturb.
  double contraction = 0;  ///< From 0 to 1 at the end of systole.
  double breath = 0;       ///< From −1 to 1 at the end of inspiration.
  /// The contrast agent's concentrations, each as a share of its peak.
  double bolus_right = 0;
  double bolus_left = 0;
  double bolus_muscle = 0;
  bool has_lesion = false;
  std::optional<double> catheter_beats = {};  ///< How long the catheter has wandered.
  int beat = 0;
  double beat_frames = 0;  ///< The length of that beat.
};

struct Physiology {
  int frames_per_beat;  ///< On average.
  /// Each subject has another rhythm and breathing. Without one, beats are even and the breath is held.
  std::optional<std::uint32_t> subject;
  HeartEvents events;

  BodyState at(double time_frames) const;
};

}  // namespace tactus::mri
