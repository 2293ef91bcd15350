// Portable kernels that give a frame's temperature, its dose and its hottest place.
#pragma once

#include "kernels/mri/thermometry/doubt_kernels.hpp"
#include "kernels/mri/thermometry/slip_kernels.hpp"

namespace tactus::thermometry {

struct FrameTime {
  float seconds;    ///< is NaN if the scan tells no time
  int counts;       ///< is 0 for a frame that only starts a new set-up's solver, and has been seen before
  int is_measured;  ///< is 0 for that too, and for a frame that is aliased
};

struct SetFrameTime {
  FrameTime time;
  FrameTime* on_device;

  TACTUS_PORTABLE void operator()(int /*index*/) const { *on_device = time; }
};

/// Returns the mean rate of the thermal dose (Sapareto and Dewey, Int J Radiat Oncol Biol Phys 10:787, 1984)
/// while the temperature moves evenly from one value to another. The rate is 1 at 43 °C, doubles with each
/// kelvin above, and falls to a quarter with each one below.
TACTUS_PORTABLE float mean_dose_rate(float first_celsius, float last_celsius) {
  constexpr float kLn2 = 0.6931472F;
  constexpr float kMostExcess = 90;  // keeps the dose finite
  constexpr float kLeastSpan = 0.02F;
  const float low = smaller(smaller(first_celsius, last_celsius) - 43, kMostExcess);
  const float high = smaller(larger(first_celsius, last_celsius) - 43, kMostExcess);
  if (high - low < kLeastSpan) return exp2f((low + high) * (low + high > 0 ? 0.5F : 1));
  const float above = exp2f(larger(high, 0.0F)) - exp2f(larger(low, 0.0F));
  const float below = (exp2f(2 * smaller(high, 0.0F)) - exp2f(2 * smaller(low, 0.0F))) / 2;
  return (above + below) / (kLn2 * (high - low));
}

/// What is kept of a pixel from frame to frame. It starts as zeros.
struct PixelHistory {
  float seen_rad;  ///< is its last phase, also if that was too unsteady to count
  float step_rad;  ///< led to that
  float jitter;    ///< is the phase's recent variance about an even course
  float kelvin;    ///< is the last reading, from which the dose goes on after frames without one
  float seconds;   ///< is its time
};

struct TemperatureImages {
  float* kelvin;
  float* uncertainty_kelvin;
  float* dose_minutes;  ///< is NaN until a pixel has had a reading

  /// Averages 3 × 3 pixels, of which the masked ones count as unchanged.
  TACTUS_PORTABLE float smoothed_kelvin(int x, int y, Extent matrix) const {
    float sum = 0;
    TACTUS_UNROLL
    for (int place = 0; place < 9; ++place) {
      const int column = clamped(x + place % 3 - 1, 0, matrix.width - 1);
      const int row = clamped(y + place / 3 - 1, 0, matrix.height - 1);
      const float own = kelvin[row * matrix.width + column];
      sum += std::isnan(own) ? 0 : own * (place % 3 == 1 ? 2 : 1) * (place / 3 == 1 ? 2 : 1);
    }
    return sum / 16;
  }
};

/// It runs over the matrix.
struct TakeTemperature {
  /// A phase that is random has π²/18, and cannot be unwrapped.
  static constexpr float kMostJitter = 0.25F;
  static constexpr float kDimShare = 0.15F;  ///< of the level
  /// A pixel below this share is masked in so many first frames, which it takes to tell a ghost by its
  /// jitter. So are its neighbours below twice the share, which are the crests of streaks.
  static constexpr float kGhostShare = 0.25F;
  static constexpr int kFramesToTellGhosts = 5;
  static constexpr float kMostDimStepRad = 1;

  Extent matrix;
  const Comparison* comparisons;
  const float* rad_in_time;  ///< is from UnwrapInTime
  const float* turns;        ///< are from CountCliffs
  const SeriesState* state;
  const FrameTime* time;
  float rad_per_kelvin;
  float body_celsius;
  int baseline_frames;
  float* phases_rad;
  PixelHistory* histories;
  TemperatureImages images;

  /// Pulsing blood and ghosts make a phase unsteady in one place, which the noise of the whole cannot tell.
  /// The ghost of interleaved lines turns evenly from frame to frame, so a dim pixel is not expected to move
  /// at all.
  TACTUS_PORTABLE static void follow_jitter(PixelHistory& history, float rad, bool is_dim) {
    constexpr float kRate = 0.1F;
    constexpr float kMostOfOneFrame = 1.2F;  // so that one leap, as after dropped frames, masks nothing
    if (std::isnan(rad)) {
      // A dim pixel whose signal comes and goes is a ghost too.
      if (is_dim) history.jitter += kRate * (kMostOfOneFrame - history.jitter);
      return;
    }
    const float step = wrapped(rad - history.seen_rad);
    const float variance = is_dim ? squared(step) / 2 : squared(wrapped(step - history.step_rad)) / 6;
    history.jitter += kRate * (smaller(variance, kMostOfOneFrame) - history.jitter);
    history.seen_rad = rad;
    history.step_rad = step;
  }

  TACTUS_PORTABLE float share_of_level(int pixel) const {
    return smaller(comparisons[pixel].magnitude, comparisons[pixel].baseline_magnitude) / state->level;
  }

  TACTUS_PORTABLE float least_share_around(int x, int y) const {
    float least = INFINITY;
    for (int row = larger(y - 1, 0); row <= smaller(y + 1, matrix.height - 1); ++row) {
      for (int column = larger(x - 1, 0); column <= smaller(x + 1, matrix.width - 1); ++column)
        least = smaller(least, share_of_level(row * matrix.width + column));
    }
    return least;
  }

  /// The baseline's frames have no dose, since the first of them may err widely.
  TACTUS_PORTABLE float dose_minutes(float before, const PixelHistory& last, float kelvin) const {
    if (std::isnan(time->seconds)) return NAN;
    if (std::isnan(before) || state->frames <= baseline_frames) return 0;
    return before + larger(time->seconds - last.seconds, 0.0F) / 60 *
                        mean_dose_rate(body_celsius + last.kelvin, body_celsius + kelvin);
  }

  TACTUS_PORTABLE void operator()(int x, int y) const {
    if (time->counts == 0) return;
    const int i = y * matrix.width + x;
    const Comparison own = comparisons[i];
    const float rad = rad_in_time[i] + kTurnRad * agreed_turns(turns, i, matrix.area());
    PixelHistory& history = histories[i];
    const float share = share_of_level(i);
    // A void in bright tissue is no ghost.
    const bool is_dim = (std::isnan(rad) ? own.baseline_magnitude / state->level : share) < kDimShare;
    const bool may_be_ghost = state->frames <= kFramesToTellGhosts && share < 2 * kGhostShare &&
                              least_share_around(x, y) < kGhostShare;
    // A streak that passes through a dim pixel can turn it by any angle at once.
    const bool has_leapt = share < kGhostShare && fabsf(rad - own.expected_rad) > kMostDimStepRad;
    if (state->is_usable != 0) follow_jitter(history, rad, is_dim);
    if (std::isnan(rad) || history.jitter > kMostJitter || may_be_ghost || has_leapt) {
      phases_rad[i] = own.expected_rad;
      images.kelvin[i] = images.uncertainty_kelvin[i] = NAN;
      if (state->frames <= baseline_frames) images.dose_minutes[i] = NAN;
      return;
    }
    phases_rad[i] = rad;
    const float kelvin = images.kelvin[i] = rad / rad_per_kelvin;
    // Noise alone seldom takes the jitter to twice its variance.
    const float variance = squared(state->noise / own.magnitude) + squared(state->smooth_error);
    const float doubt = state->doubt.rad_at(place_of(i, matrix));
    images.uncertainty_kelvin[i] =
        sqrtf(larger(variance, history.jitter - variance) + doubt * doubt) / fabsf(rad_per_kelvin);
    images.dose_minutes[i] = dose_minutes(images.dose_minutes[i], history, kelvin);
    history.kelvin = kelvin;
    history.seconds = time->seconds;
  }
};

/// Averages the first frames, less their drift. Frame n has the weight n, since a solver's images improve at
/// first. A place that has begun to change keeps what it has. It runs over {pixels, coils}.
struct ExtendBaseline {
  CoilFrame frame;
  CellGrid grid;
  const Cell* cells;
  const SeriesState* state;
  int baseline_frames;
  const Comparison* comparisons;
  TemperatureImages images;
  Complex* baseline;

  /// A small spot does not stand out in its cell, and a faint one not in a pixel.
  TACTUS_PORTABLE bool has_changed(int i) const {
    // Heating outgrows this limit. An error of the first frame does not, and so is averaged away.
    const float deviations = 1 + 0.5F * static_cast<float>(state->frames);
    // A ghost comes and goes, and has to fade in the mean.
    constexpr float kSteadyShare = 0.85F;
    const Comparison& own = comparisons[i];
    if (std::isnan(images.kelvin[i]) && own.magnitude < kSteadyShare * own.baseline_magnitude) return false;
    const float kelvin = images.smoothed_kelvin(i % grid.matrix.width, i / grid.matrix.width, grid.matrix);
    const bool stands_out = cells[grid.cell_of(i)].trust == 0;
    if (std::isnan(images.kelvin[i])) return stands_out;
    return fabsf(kelvin) > (stands_out ? deviations - 1 : deviations) * images.uncertainty_kelvin[i];
  }

  TACTUS_PORTABLE void operator()(int i, int coil) const {
    if (state->is_usable == 0 || state->frames > baseline_frames) return;
    if (state->frames > 1 && has_changed(i)) return;
    Complex& mean = baseline[coil * frame.matrix.area() + i];
    const Complex value = turned(frame.at(coil, i), -state->drift.at(place_of(i, frame.matrix)));
    mean += (value - mean) * (2.0F / static_cast<float>(state->frames + 1));
  }
};

/// A row's hottest or coldest place.
struct Extreme {
  int pixel;
  float score;  ///< is NaN if the row has no signal
};

/// Judges a pixel together with its neighbours, and less its uncertainty, so that noise does not choose. Team
/// y finds the hottest place of a row, and team height + y the coldest.
struct FindRowExtremes {
  struct Scratch {};

  Extent matrix;
  TemperatureImages images;
  Extreme* extremes;

  TACTUS_PORTABLE float score(int x, int y, float sign) const {
    return sign * images.smoothed_kelvin(x, y, matrix) - images.uncertainty_kelvin[y * matrix.width + x];
  }

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& /*scratch*/, int index) const {
    const int y = index % matrix.height;
    const float sign = index < matrix.height ? 1 : -1;
    const int best = team.best(matrix.width, [&](int x) { return score(x, y, sign); });
    team.each(1, [&](int) { extremes[index] = {y * matrix.width + best, score(best, y, sign)}; });
  }
};

/// A frame's row of measurements. All but the time are NaN if no pixel has a signal.
struct HottestPlace {
  float change_kelvin;
  float uncertainty_kelvin;
  float coldest_change_kelvin;
  float celsius;
  float dose_minutes;
  float drift_hz;
  float seconds;
  float x_px;
  float y_px;
};

/// One team runs it.
struct ReportHottestPlace {
  struct Scratch {};

  Extent matrix;
  TemperatureImages images;
  const Extreme* extremes;
  const FrameTime* time;
  float body_celsius;
  float echo_time_s;
  SeriesState* state;
  HottestPlace* row;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& /*scratch*/, int /*index*/) const {
    const auto best_of = [&](const Extreme* rows) {
      return rows[team.best(matrix.height, [&](int y) { return rows[y].score; })].pixel;
    };
    const int hottest = best_of(extremes);
    const int coldest = best_of(extremes + matrix.height);
    team.each(1, [&](int) {
      const float kelvin = images.kelvin[hottest];
      *row = {NAN, NAN, NAN, NAN, NAN, NAN, time->seconds, NAN, NAN};
      if (std::isnan(kelvin)) return;
      *row = {kelvin,
              images.uncertainty_kelvin[hottest],
              images.kelvin[coldest],
              body_celsius + kelvin,
              images.dose_minutes[hottest],
              state->drift.middle / (kTurnRad * echo_time_s),
              time->seconds,
              static_cast<float>(hottest % matrix.width),
              static_cast<float>(hottest / matrix.width)};  // NOLINT(bugprone-integer-division)
      state->most_kelvin = larger(state->most_kelvin, kelvin);
      state->least_kelvin = smaller(state->least_kelvin, images.kelvin[coldest]);
    });
  }
};

}  // namespace tactus::thermometry
