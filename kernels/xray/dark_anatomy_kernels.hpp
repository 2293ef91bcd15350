// Tells dark anatomy at the image's border from the collimator's shadow.
#pragma once

#include "kernels/sums.hpp"
#include "kernels/xray/frame_state.hpp"

namespace tactus {

/// Looks for ridges and valleys in the dark cells. A blade's shadow has none, since scatter is smooth.
/// Anatomy also shows through blades that leak, but those come in pairs, so the opposite side must not be
/// dim.
///
/// A call takes a cross of five blocks of 2 × 2 cells. The blocks' mixed differences have as much noise as
/// their means, so noise makes either as likely to form the higher ridge.
struct FindDarkAnatomy {
  static constexpr int kArm = 4;               ///< in cells
  static constexpr float kLeastRidge = 0.06F;  ///< in octaves
  static constexpr int kSides = 4;             ///< left, right, top and bottom
  enum Sum : int {
    kDim,      ///< blocks that are dark, but not as dark as blades that do not leak
    kVotes,    ///< crosses in which either ridge is clearly the higher
    kRidges,   ///< those in which that of the means is, less the others
    kOctaves,  ///< their levels, likewise
    kSums
  };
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
    if (from_side[1] < 0 || from_side[3] < 0) return sums;

    // An arm that would leave the image has no length, so that a narrow border is searched lengthwise.
    const auto length = [&](int side) { return from_side[side] < kArm ? 0 : kArm; };
    const int arms[] = {0, -length(0), length(1), -length(2) * cells.width, length(3) * cells.width};
    const float darkest = collimated_below * frame->level;
    float means[5];
    float noises[5];
    bool is_dark = true;
    bool is_dim = true;
    TACTUS_UNROLL
    for (int arm = 0; arm < 5; ++arm) {
      means[arm] = noises[arm] = 0;
      TACTUS_UNROLL
      for (int corner = 0; corner < 4; ++corner) {
        const float level = levels[cell + arms[arm] + corner / 2 * cells.width + corner % 2];
        is_dark &= level < darkest && level > 5e-4F * frame->level;
        is_dim &= arm > 0 || (level < darkest && level > 2e-3F * frame->level);
        means[arm] += octaves(level) / 4;
        noises[arm] += octaves(level) / (corner == 0 || corner == 3 ? 4.0F : -4.0F);
      }
    }
    const float seen = ridge(means);
    const float by_chance = ridge(noises);
    const bool is_clear = larger(seen, by_chance) > larger(2 * smaller(seen, by_chance), kLeastRidge);
    const float vote = !is_dark || !is_clear ? 0 : seen > by_chance ? 1 : -1;
    TACTUS_UNROLL
    for (int side = 0; side < kSides; ++side) {
      if (from_side[side] > kShareOfSide * (side < 2 ? cells.width : cells.height)) continue;
      sums.value[side * kSums + kDim] = is_dim ? 1 : 0;
      sums.value[side * kSums + kVotes] = fabsf(vote);
      sums.value[side * kSums + kRidges] = vote;
      sums.value[side * kSums + kOctaves] = vote != 0 ? vote * (means[0] - octaves(darkest)) : 0;
    }
    return sums;
  }

  TACTUS_PORTABLE void finish(const SumsOfSides& sums) const {
    if (frame->is_void && !frame->is_tentative) return;
    const auto of = [&](int side, Sum sum) { return sums.value[side * kSums + sum]; };
    // What has been found takes less to keep, so that the window does not swing.
    const float sigmas = *dark_level > 0 ? 3 : 4.5F;
    float found = 0;
    TACTUS_UNROLL
    for (int side = 0; side < kSides; ++side) {
      const float ridges = of(side, kRidges);
      const bool has_partner =
          of(side ^ 1, kDim) > 0.2F * larger(of(side, kDim), ridges) ||
          of(side ^ 1, kRidges) > larger(0.15F * ridges, 3 * sqrtf(of(side ^ 1, kVotes)));
      if (ridges > sigmas * sqrtf(of(side, kVotes)) && !has_partner)
        found = larger(found, exp2f(of(side, kOctaves) / ridges));
    }
    *dark_level = found * collimated_below * frame->level;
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
