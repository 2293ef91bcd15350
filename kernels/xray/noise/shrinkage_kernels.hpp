// Spatial noise reduction by shrinking the cosines of overlapping blocks of 8 × 8 pixels (Yu and Sapiro,
// 2011). Hard thresholds give a pilot image, and Wiener's gains from that pilot give the result.
//
// A GPU thread or a SIMD lane holds one block in registers. Neighbouring lanes take neighbouring blocks, so
// the planes are stored by phase: a row has its pixels 0, 8, 16, …, then 1, 9, 17, …, and so on.
#pragma once

#include <type_traits>

#include "kernels/range.hpp"
#include "kernels/xray/noise/spectrum_kernels.hpp"

namespace tactus {

/// An image within a mirrored margin, stored by phase. Its coordinates include the margin.
struct PhasePlane {
  static constexpr int kMargin = 2 * dct::kSide;

  float* pixels;
  int groups;  ///< of 8 pixels in a row

  TACTUS_PORTABLE float& at(int group, int phase, int y) const {
    return pixels[(y * dct::kSide + phase) * groups + group];
  }
};

/// Anscombe's transform: the root of the transmission has the same noise everywhere. It continues as a
/// straight line below 0, so that electronic noise keeps its mean.
struct NoiseRoot {
  float floor;
  float root_of_floor;

  TACTUS_PORTABLE explicit NoiseRoot(const FrameState& frame)
      : floor(larger(frame.noise_floor, 1e-30F)), root_of_floor(square_root(floor)) {}

  TACTUS_PORTABLE float of(float transmission) const {
    return square_root(larger(transmission, 0.0F) + floor) +
           smaller(transmission, 0.0F) * (0.5F / root_of_floor);
  }
  TACTUS_PORTABLE float undo(float value) const {
    return (value - root_of_floor) * (larger(value, root_of_floor) + root_of_floor);
  }
};

struct StoreRoots {
  Plane image;
  const float* variances;  ///< are shares of one frame's
  Extent matrix;
  const FrameState* frame;
  int first_row;
  PhasePlane roots;
  PhasePlane shares;

  TACTUS_PORTABLE static int mirrored(int place, int size) {
    const int inside = place - PhasePlane::kMargin;
    return clamped(smaller(larger(inside, -inside), 2 * size - 2 - inside), 0, size - 1);
  }

  TACTUS_PORTABLE void operator()(int group, int row) const {
    const NoiseRoot transform(*frame);
    const int y = first_row + row;
    const int line = mirrored(y, matrix.height) * matrix.width;
    const float least_share = frame->is_void != 0 ? 1 : 0;
    TACTUS_UNROLL
    for (int phase = 0; phase < dct::kSide; ++phase) {
      const int pixel = line + mirrored(group * dct::kSide + phase, matrix.width);
      roots.at(group, phase, y) = transform.of(image.pixels[pixel]);
      shares.at(group, phase, y) = clamped(variances[pixel], least_share, 1.0F);
    }
  }
};

enum class Shrinkage { kPilot, kResult, kPilotAsResult };

/// A team takes a tile, and adds up its blocks at each shift in turn. The blocks of one shift do not overlap.
template <Shrinkage Pass>
struct ShrinkCosines {
  static constexpr int kBlocksAcross = 16;
  static constexpr int kBlocksDown = 8;
  static constexpr int kThreads = kBlocksAcross * kBlocksDown;
  static constexpr int kResidentTeams = Pass == Shrinkage::kResult ? 3 : 4;
  /// The blocks of all shifts cover this part of a tile, which starts one block inside it.
  static constexpr int kWidth = (kBlocksAcross - 1) * dct::kSide;
  static constexpr int kHeight = (kBlocksDown - 1) * dct::kSide;
  static constexpr int kShifts = Pass == Shrinkage::kPilotAsResult ? 4 : 8;

  PhasePlane roots;
  PhasePlane shares;
  PhasePlane pilot;
  NoiseModel noise;
  const NoiseSpectrum* spectrum;
  float strength;  ///< multiplies the noise's variance
  Extent matrix;
  Range rows;  ///< of the image; those of the pilot reach into the margin
  float* result;

  struct Scratch {
    /// The pitch puts the two rows of blocks in a warp into different banks of shared memory.
    static constexpr int kPitch = (kBlocksAcross + 1) * dct::kSide + 2;
    static constexpr int kSize = (kBlocksDown + 1) * dct::kSide * kPitch;
    float sums[kSize];
    float weights[kShifts][kBlocksDown][kBlocksAcross];

    TACTUS_PORTABLE float& sum(int group, int phase, int y) {
      return sums[y * kPitch + phase * (kBlocksAcross + 1) + group];
    }
  };

  static constexpr int kBeyond = Pass == Shrinkage::kPilot ? dct::kSide : 0;
  TACTUS_PORTABLE int tiles_across() const { return divide_up(matrix.width + 2 * kBeyond, kWidth); }
  TACTUS_PORTABLE int first_top() const {
    return (rows.begin + PhasePlane::kMargin) / dct::kSide * dct::kSide - dct::kSide;
  }
  int tiles() const {
    return tiles_across() * divide_up(rows.end + PhasePlane::kMargin - dct::kSide - first_top(), kHeight);
  }

  /// The shifts form a lattice, so that no two share a row or a column of block edges.
  TACTUS_PORTABLE static int shift_x(int shift) { return shift * (dct::kSide / kShifts); }
  TACTUS_PORTABLE static int shift_y(int shift) {
    return (Pass == Shrinkage::kResult ? 5 : 3) * shift % dct::kSide;
  }

  /// Where a block's first pixel lies.
  struct Corner {
    int group;
    int phase;
    int y;

    TACTUS_PORTABLE float& in(const PhasePlane& plane, int row, int column) const {
      return plane.at(group + (phase + column) / dct::kSide, (phase + column) % dct::kSide, y + row);
    }
    TACTUS_PORTABLE void transform(const PhasePlane& plane, float (&block)[dct::kArea]) const {
      dct::each_place([&](int row, int column) TACTUS_INLINE_LAMBDA {
        block[row * dct::kSide + column] = in(plane, row, column);
      });
      dct::forward_block(block);
    }
  };

  /// Returns the block's weight, which is the inverse of the noise that is left in it.
  TACTUS_PORTABLE float shrink(const Corner& corner, float (&block)[dct::kArea]) const {
    // The variance is smooth, so a quarter of the pixels tell its mean.
    float share = 0;
    dct::each_place([&](int row, int column) TACTUS_INLINE_LAMBDA {
      if (row % 2 == 1 && (column + row / 2) % 2 == 0) share += corner.in(shares, row, column);
    });
    share = larger(share * (4.0F / dct::kArea), 1e-4F);
    const float variance = strength * share * noise.frame->quantum * noise.scale / 4;

    float gains[dct::kArea];
    corner.transform(Pass == Shrinkage::kResult ? pilot : roots, gains);
    float left = spectrum->of_rings[0];
    dct::each_place([&](int row, int column) TACTUS_INLINE_LAMBDA {
      float& value = gains[row * dct::kSide + column];
      if (row + column == 0) return;
      const float power = spectrum->of_rings[NoiseSpectrum::ring_of(row, column)];
      if constexpr (Pass == Shrinkage::kResult) {
        value = quotient(squared(value), squared(value) + larger(0.8F * variance * power, 1e-30F));
        left += squared(value) * power;
      } else {
        const bool is_kept = squared(value) > squared(2.5F) * variance * power;
        value = is_kept ? value : 0;
        left += is_kept ? power : 0;
      }
    });
    const float weight = quotient(1, share * left);
    if constexpr (Pass == Shrinkage::kResult) {
      gains[0] = 1;
      corner.transform(roots, block);
    }
    dct::each_place([&](int row, int column) TACTUS_INLINE_LAMBDA {
      const int place = row * dct::kSide + column;
      block[place] = Pass == Shrinkage::kResult ? block[place] * gains[place] : gains[place];
    });
    dct::inverse_block(block);
    return weight;
  }

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int tile) const {
    if (noise.frame->is_held != 0) return;
    const int first_group = (tile % tiles_across() * kWidth + dct::kSide - kBeyond) / dct::kSide;
    const int top = first_top() + tile / tiles_across() * kHeight;
    Scratch* shared = &scratch;
    team.template in_lanes<Scratch::kSize>(
        1, [=](int i, int /*row*/) TACTUS_INLINE_LAMBDA { shared->sums[i] = 0; });
    for (int shift = 0; shift < kShifts; ++shift) {
      team.template in_lanes<kBlocksAcross>(
          kBlocksDown, [=, *this](int across, int down) TACTUS_INLINE_LAMBDA {
            const int phase = shift_x(shift);
            const int y = down * dct::kSide + shift_y(shift);
            float block[dct::kArea];
            const float weight = shrink({first_group + across, phase, top + y}, block);
            shared->weights[shift][down][across] = weight;
            dct::each_place([&](int row, int column) TACTUS_INLINE_LAMBDA {
              shared->sum(across + (phase + column) / dct::kSide, (phase + column) % dct::kSide, y + row) +=
                  weight * block[row * dct::kSide + column];
            });
          });
    }
    // The first group of a row is incomplete, and is only computed to fill the lanes.
    team.template in_lanes<kBlocksAcross>(kHeight * dct::kSide, [=, *this](int group,
                                                                           int line) TACTUS_INLINE_LAMBDA {
      const int y = dct::kSide + line / dct::kSide;
      const int phase = line % dct::kSide;
      const float* weights = &shared->weights[0][0][0];
      float weight = 0;
      TACTUS_UNROLL
      for (int shift = 0; shift < kShifts; ++shift) {
        const int down = (y - shift_y(shift)) / dct::kSide;
        weight += weights[(shift * kBlocksDown + down) * kBlocksAcross + group - (phase < shift_x(shift))];
      }
      const float mean = quotient(shared->sum(group, phase, y), weight);
      if constexpr (Pass == Shrinkage::kPilot) {
        if (group > 0) pilot.at(first_group + group, phase, top + y) = mean;
      } else {
        // The mean of roots is lower than the root of the mean, by as much as they vary.
        const float variance = smaller(strength, 1.0F) * shares.at(first_group + group, phase, top + y) *
                               spectrum->of_pixels * noise.frame->quantum * noise.scale / 4;
        const float transmission = NoiseRoot(*noise.frame).undo(mean);
        shared->sum(group, phase, y) = transmission + clamped(transmission, 0.0F, variance);
      }
    });
    if constexpr (Pass != Shrinkage::kPilot) {
      const int left = (first_group + 1) * dct::kSide - PhasePlane::kMargin;
      team.template in_lanes<kWidth>(kHeight, [=, *this](int column, int row) TACTUS_INLINE_LAMBDA {
        const int y = top + dct::kSide + row - PhasePlane::kMargin;
        if (left + column < matrix.width && rows.contains(y))
          result[y * matrix.width + left + column] =
              shared->sum(1 + column / dct::kSide, column % dct::kSide, dct::kSide + row);
      });
    }
  }
};

}  // namespace tactus
