// Heating of most of the tissue looks like drift, so the drift is certain only while some tissue shows that
// it has not changed.
#pragma once

#include "kernels/mri/thermometry/drift_kernels.hpp"

namespace tactus::thermometry {

/// The drift is certain if it explains many cells as closely as in the baseline, and hardly any have
/// cooled. Otherwise it is in doubt as far as it has left its course so far. One team runs it.
struct JudgeDrift {
  static constexpr float kMostUnevenness = 1.5F;  ///< times the baseline's
  static constexpr float kMostCooledShare = 0.02F;
  /// A plane fits a small part of any heating.
  static constexpr float kLeastEvenShare = 1.0F / 3;
  /// A bell that is as wide as the body hides so many times its residual.
  static constexpr float kHiddenPerResidual = 5;

  /// These are sums over the cells, by their weights. The near ones are those that are trusted or have
  /// cooled.
  enum Term { kAll, kCooled, kNear, kNearSquares, kX, kY, kTrusted, kAllSquares };

  using Scratch = flow::TeamTotal<8>;

  CellGrid grid;
  const Cell* cells;
  const float* seconds;
  float heating_sign;
  int baseline_frames;
  bool has_heated_region;  ///< which settles what is drift
  SeriesState* state;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& total, int /*index*/) const {
    const Sums<8> sums = total.of(team, grid.count.area(), [&](int i) {
      const Cell& cell = cells[i];
      const float rad = heating_sign * cell.residual_rad;
      const bool has_cooled = rad < 0 && trust_in(rad, cell.weight, 1.5F * state->quiet_deviation) == 0;
      const float weight = cell.trust > 0 || has_cooled ? cell.weight : 0;
      return Sums<8>{cell.weight,
                     has_cooled ? cell.weight : 0,
                     weight,
                     weight * rad * rad,
                     cell.weight * cell.place.x,
                     cell.weight * cell.place.y,
                     cell.trust > 0 ? cell.weight : 0,
                     cell.weight * rad * rad};
    });
    team.each(1, [&](int) {
      if (state->is_usable != 0) judge(sums.value);
    });
  }

  TACTUS_PORTABLE void judge(const float* sum) const {
    SeriesState& now = *state;
    const float time = std::isnan(*seconds) ? static_cast<float>(now.frames) : *seconds;
    if (now.frames == 1) now.first_time = time;
    // The first frame is its own baseline, and has no deviation.
    const bool is_quiet = now.frames <= larger(baseline_frames, 2);
    if (is_quiet && now.frames > 1)
      now.quiet_deviation += (now.deviation - now.quiet_deviation) / static_cast<float>(now.frames - 1);
    const bool is_wide = sum[kTrusted] >= kLeastEvenShare * sum[kAll];
    const bool is_even = is_wide && now.deviation <= kMostUnevenness * now.quiet_deviation &&
                         sum[kCooled] <= kMostCooledShare * sum[kAll];
    if (is_quiet || is_even || has_heated_region) {
      now.certain_time = time - now.first_time;
      now.certain_drift = now.drift;
      now.doubt = {};
      return;
    }
    const float growth = now.certain_time > 0 ? (time - now.first_time) / now.certain_time : 1;
    now.doubt = {
        {now.drift.middle - growth * now.certain_drift.middle,
         now.drift.along_x - growth * now.certain_drift.along_x,
         now.drift.along_y - growth * now.certain_drift.along_y},
        kHiddenPerResidual * sqrtf(is_wide ? sum[kNearSquares] / sum[kNear] : sum[kAllSquares] / sum[kAll])};
    now.most_doubt_rad =
        larger(now.most_doubt_rad, now.doubt.rad_at({sum[kX] / sum[kAll], sum[kY] / sum[kAll]}));
  }
};

}  // namespace tactus::thermometry
