// Compares the moved mask with the live frame at a few thousand places: for the dose, and for how well it
// fits.
#pragma once

#include "kernels/flow/team_total.hpp"
#include "kernels/xray/motion/pyramid_kernels.hpp"
#include "kernels/xray/subtraction/field_edge.hpp"
#include "kernels/xray/subtraction/states.hpp"

namespace tactus {

inline constexpr int kMatchSamplesAcross = 64;

struct SampleMatch {
  SampleGrid grid;
  Plane live;
  CubicSampler mask;
  MotionGrid motion;
  const FieldEdge* edge;
  MotionLevel binned;  ///< has no pixels if the motion is not estimated
  NoiseModel noise;
  const float* coarse_noise;  ///< see MeasurePatches
  const MaskState* state;
  MatchSample* samples;

  TACTUS_PORTABLE void operator()(int sample) const {
    constexpr float kDarkest = 0.02F;
    const int x = grid.x_of(sample);
    const int y = grid.y_of(sample);
    const Displacement moved = motion.at(x, y);
    float now = 0;
    float before = 0;
    for (int corner = 0; corner < 4; ++corner) {
      const int column = smaller(x + corner % 2, grid.image.width - 1);
      const int row = smaller(y + corner / 2, grid.image.height - 1);
      now += live(column, row) / 4;
      before += mask(column, row, moved) / 4;
    }
    // The collimator may have closed further since the mask.
    const bool is_open = edge->contains(grid.image, x, y) && now > kDarkest * noise.frame->level;
    const bool is_seen = is_open && edge->contains(grid.image, x + moved.x, y + moved.y);
    const bool is_lit = is_seen && before > kDarkest * state->level;
    MatchSample result{is_lit ? octaves(now / before) : NAN, {}};
    if (is_open) result.terms = {1, is_seen ? 1.0F : 0.0F, moved.x, moved.y, 0, 0};
    if (is_lit && binned.current != nullptr) vote(x, y, moved, now, result.terms);
    samples[sample] = result;
  }

  /// Detail of the mask that stands out from its noise should be in the frame too. What only the frame has,
  /// such as noise, agent and instruments, raises as many votes as it lowers.
  TACTUS_PORTABLE void vote(int x, int y, Displacement moved, float transmission,
                            Sums<MatchSample::kSums>& terms) const {
    const int column = x / binned.binning;
    const int row = y / binned.binning;
    const CubicSampler reference{binned.reference, binned.matrix};
    const Displacement in_bins{moved.x / binned.binning, moved.y / binned.binning};
    const float before = detail([&](int dx, int dy) { return reference(column + dx, row + dy, in_bins); });
    const float now = detail([&](int dx, int dy) {
      return binned.current[clamped(row + dy, 0, binned.matrix.height - 1) * binned.matrix.width +
                            clamped(column + dx, 0, binned.matrix.width - 1)];
    });
    const float variance = *coarse_noise * noise.variance(transmission) /
                           (squared(transmission * binned.binning) * state->frames);
    if (!(squared(before) > 20 * variance + squared(0.02F)) || now != now) return;
    terms.value[MatchSample::kVotes] = 1;
    terms.value[MatchSample::kAgreement] = clamped(now / before, -2.0F, 2.0F);
  }

  template <class At>
  TACTUS_PORTABLE static float detail(const At& at) {
    return at(0, 0) - (at(-2, 0) + at(2, 0) + at(0, -2) + at(0, 2)) / 4;
  }
};

struct JudgeMatch {
  struct Scratch {
    float changes[kMatchSamplesAcross * kMatchSamplesAcross];
    flow::TeamTotal<3> dose;
    flow::TeamTotal<MatchSample::kSums> terms;
  };

  const MatchSample* samples;
  int count;
  bool matches_dose;
  const FrameState* frame;
  const MaskState* state;
  MaskMatch* match;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int /*only*/) const {
    if (frame->is_void) return;
    const float change = matches_dose && state->is_complete ? commonest_change(team, scratch) : 0;
    const auto sums = scratch.terms.of(team, count, [&](int sample) { return samples[sample].terms; });
    const float* sum = sums.value;
    const float open = larger(sum[MatchSample::kOpen], 1.0F);
    // Without detail in the mask, nothing speaks against it.
    const float doubt = 0.003F * count;
    team.each(1, [&](int /*only*/) {
      const float agreement = (sum[MatchSample::kAgreement] + doubt) / (sum[MatchSample::kVotes] + doubt);
      const int is_outdated = state->has_turned != 0 && agreement < 0.85F ? 1 : 0;
      *match = {exp2f(change),
                {sum[MatchSample::kMovedX] / open, sum[MatchSample::kMovedY] / open},
                sum[MatchSample::kSeen] / open,
                agreement,
                is_outdated,
                match->outdated_frames + is_outdated};
    });
  }

  /// Narrows a robust mean step by step, until the vessels are outliers.
  template <class Team>
  TACTUS_PORTABLE float commonest_change(const Team& team, Scratch& scratch) const {
    constexpr int kSteps = 6;
    team.each(count, [&](int sample) { scratch.changes[sample] = samples[sample].change; });
    float change = octaves(frame->level) - octaves(state->level);
    float tolerance = 10;
    for (int step = 0; step < kSteps; ++step) {
      const Sums<3> sums = scratch.dose.of(team, count, [&](int sample) {
        const float misfit = scratch.changes[sample] - change;
        const float weight = squared(tolerance / (tolerance + squared(misfit)));
        return weight > 0 ? Sums<3>{weight, weight * misfit, weight * squared(misfit)} : Sums<3>{};
      });
      if (!(sums.value[0] > 0)) break;
      const float mean = sums.value[1] / sums.value[0];
      change += mean;
      tolerance = larger((step == 0 ? 1 : 5) * (sums.value[2] / sums.value[0] - squared(mean)), 1e-5F);
    }
    return change;
  }
};

}  // namespace tactus
