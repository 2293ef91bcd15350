// From the complex images of a frame's sets to velocities. Phases are in turns, so the VENC is half a turn.
#pragma once

#include "kernels/flow/background_kernels.hpp"

namespace tactus::flow {

inline constexpr int kMostDirections = 3;

/// Brings a value to the device outside of a recording.
template <class Value>
struct Store {
  Value value;
  Value* place;

  TACTUS_PORTABLE void operator()(int /*index*/) const { *place = value; }
};

/// What has to be added to a phase difference to undo the concomitant fields, by the column and the row.
struct Quadratic {
  float constant;
  float x;
  float y;
  float xx;
  float xy;
  float yy;

  TACTUS_PORTABLE float at(float column, float row) const {
    return constant + column * (x + xx * column + xy * row) + row * (y + yy * row);
  }
};

struct ConcomitantPhases {
  Quadratic of_difference[kMostDirections];
};

/// What unwrapping remembers of one phase difference in one pixel.
struct PixelHistory {
  float turns;
  float mean_turns;  ///< over about a heartbeat
  float pause_s;     ///< is how long the pixel will not be unwrapped
};

/// A pixel's vote for its neighbours' next phase: its magnitude, and that times its last phase.
using PhaseVote = Sums<2>;

/// Gives the phase of each set less that of set 0, with the magnitude of set 0.
struct SubtractPhases {
  Extent matrix;
  int directions;
  const Complex* sets[kMostDirections + 1];
  const ConcomitantPhases* concomitant;  ///< may be null
  const PixelHistory* history;
  Complex* differences;
  PhaseVote* votes;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const int pixel = y * matrix.width + x;
    const Complex reference = sets[0][pixel];
    for (int index = 0; index < directions; ++index) {
      const int i = index * matrix.area() + pixel;
      Complex difference = direction_of(sets[index + 1][pixel]) * conj(reference);
      if (concomitant != nullptr)
        difference = difference * phasor(concomitant->of_difference[index].at(x, y));
      // One bad value would stay in the running means for good.
      differences[i] = norm(difference) < INFINITY ? difference : Complex{};
      const float size = abs(differences[i]);
      votes[i] = {size, size * history[i].turns};
    }
  }
};

/// Removes the background, unwraps in time, and scales to cm/s.
struct DecodeVelocity {
  Extent matrix;
  int directions;
  float venc_cm_s[kMostDirections];
  bool is_balanced;
  bool removes_background;
  bool unwraps;
  float period_s;
  const Complex* differences;
  const PhaseVote* votes;
  const Background* backgrounds;
  PixelHistory* history;
  float* velocities;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    float turns[kMostDirections] = {};
    TACTUS_UNROLL
    for (int index = 0; index < kMostDirections; ++index) {
      if (index < directions) turns[index] = phase(index, x, y);
    }
    // In the balanced scheme, the sets 1, 2 and 3 hold x + y, x + z and y + z.
    const float half_sum = (turns[0] + turns[1] + turns[2]) / 2;
    TACTUS_UNROLL
    for (int index = 0; index < kMostDirections; ++index) {
      if (index >= directions) continue;
      const float own = is_balanced ? half_sum - turns[2 - index] : turns[index];
      velocities[index * matrix.area() + y * matrix.width + x] = 2 * venc_cm_s[index] * own;
    }
  }

  TACTUS_PORTABLE float phase(int index, int x, int y) const {
    constexpr float kMemoryS = 0.7F;
    constexpr float kPauseS = 1;
    const int i = index * matrix.area() + y * matrix.width + x;
    const Background& background = backgrounds[index];
    const float size = votes[i].value[0];
    if (size == 0) return 0;
    float turns = wrapped(turns_of(differences[i]) - (removes_background ? background.at(x, y) : 0));
    PixelHistory past = history[i];
    if (unwraps && size > kAirShare * background.level && past.pause_s <= 0)
      turns += rintf(expected(index, x, y) - turns);
    past.turns = turns;
    past.pause_s = larger(past.pause_s - period_s, 0.0F);
    past.mean_turns += smaller(period_s / kMemoryS, 0.25F) * (turns - past.mean_turns);
    // A mean beyond the VENC shows a wrong turn. The pause lasts until the neighbours have noticed it too.
    if (fabsf(past.mean_turns) > 0.5F) past = {wrapped(turns), 0, kPauseS};
    history[i] = past;
    return past.turns;
  }

  /// The neighbours' last phases outvote a pixel's slip, and carry over when a vessel moves. The result stays
  /// below half a turn, so a phase near zero is always taken as it is.
  TACTUS_PORTABLE float expected(int index, int x, int y) const {
    constexpr float kNoise = 0.15F;
    constexpr float kMost = 0.4F;
    float weight = 0;
    float sum = 0;
    TACTUS_UNROLL
    for (int i = 0; i < 9; ++i) {
      const int column = clamped(x + i % 3 - 1, 0, matrix.width - 1);
      const int row = clamped(y + i / 3 - 1, 0, matrix.height - 1);
      const PhaseVote vote = votes[index * matrix.area() + row * matrix.width + column];
      const float nearness = (1 + i % 3 % 2) * (1 + i / 3 % 2);
      weight += nearness * vote.value[0];
      sum += nearness * vote.value[1];
    }
    return fabsf(sum) < kNoise * weight ? 0 : clamped(sum / weight, -kMost, kMost);
  }
};

}  // namespace tactus::flow
