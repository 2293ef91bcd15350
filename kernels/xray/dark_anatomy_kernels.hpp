// Tells dark anatomy at the image's border from the collimator's shadow.
#pragma once

#include "kernels/sums.hpp"
#include "kernels/xray/frame_state.hpp"

namespace tactus {

/// Looks for ridges and valleys in the dark cells. A blade's shadow has none, since scatter is smooth. If the
/// blades leak, the anatomy shows on opposite sides of the field, and is not counted.
///
/// A call takes a cross of five blocks of 2 × 2 cells. The blocks' mixed differences have as much noise as
/// their means, so noise makes either as likely to form the higher ridge.
struct FindDarkAnatomy {
  static constexpr int kArm = 4;               ///< in cells
  static constexpr float kLeastRidge = 0.06F;  ///< in octaves
  static constexpr int kSides = 4;             ///< left, right, top and bottom
  enum Sum : int { kVotes, kRidges, kOctaves, kSums };
  using SumsOfSides = Sums<kSides * kSums>;

  Extent cells;
  const float* levels;
  const FrameState* frame;
  float collimated_below;
  float* dark_level;  ///< is the transmission of that anatomy, or 0 if there is none

  TACTUS_PORTABLE SumsOfSides operator()(int cell) const {
    constexpr float kShareOfSide = 0.4F;
    const int x = cell % cells.width;
    const int y = cell / cells.width;
    const int from_side[kSides] = {x, cells.width - 2 - x, y, cells.height - 2 - y};
    SumsOfSides sums{};
    if (smaller(smaller(from_side[0], from_side[1]), smaller(from_side[2], from_side[3])) < kArm) return sums;

    const int arms[] = {0, -kArm, kArm, -kArm * cells.width, kArm * cells.width};
    const float darkest = collimated_below * frame->level;
    float means[5];
    float noises[5];
    bool is_dark = true;
    TACTUS_UNROLL
    for (int arm = 0; arm < 5; ++arm) {
      means[arm] = noises[arm] = 0;
      TACTUS_UNROLL
      for (int corner = 0; corner < 4; ++corner) {
        const float level = levels[cell + arms[arm] + corner / 2 * cells.width + corner % 2];
        is_dark &= level < darkest && level > 5e-4F * frame->level;
        means[arm] += octaves(level) / 4;
        noises[arm] += octaves(level) / (corner == 0 || corner == 3 ? 4.0F : -4.0F);
      }
    }
    const float seen = ridge(means);
    const float by_chance = ridge(noises);
    if (!is_dark || larger(seen, by_chance) < larger(2 * smaller(seen, by_chance), kLeastRidge)) return sums;

    const float vote = seen > by_chance ? 1 : -1;
    TACTUS_UNROLL
    for (int side = 0; side < kSides; ++side) {
      if (from_side[side] > kShareOfSide * (side < 2 ? cells.width : cells.height)) continue;
      sums.value[side * kSums + kVotes] = 1;
      sums.value[side * kSums + kRidges] = vote;
      sums.value[side * kSums + kOctaves] = vote * (means[0] - octaves(darkest));
    }
    return sums;
  }

  TACTUS_PORTABLE void finish(const SumsOfSides& sums) const {
    if (frame->is_void && !frame->is_tentative) return;
    const auto of = [&](int side, Sum sum) { return sums.value[side * kSums + sum]; };
    int side = 0;
    for (int other = 1; other < kSides; ++other) side = of(other, kRidges) > of(side, kRidges) ? other : side;
    // What has been found takes less to keep, so that the window does not swing.
    const float sigmas = *dark_level > 0 ? 3 : 5;
    const float ridges = of(side, kRidges);
    const bool is_found = ridges > sigmas * sqrtf(of(side, kVotes)) &&
                          of(side ^ 1, kRidges) < larger(0.15F * ridges, 3 * sqrtf(of(side ^ 1, kVotes)));
    *dark_level = is_found ? collimated_below * frame->level * exp2f(of(side, kOctaves) / ridges) : 0;
  }

 private:
  /// Returns by how much the centre stands out from both ends of a bar of the cross.
  TACTUS_PORTABLE static float ridge(const float (&cross)[5]) {
    const auto along = [&](float first, float second) {
      return fabsf(cross[0] - clamped(cross[0], smaller(first, second), larger(first, second)));
    };
    return larger(along(cross[1], cross[2]), along(cross[3], cross[4]));
  }
};

}  // namespace tactus
