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

  /// Is read once, since the compiler could not know that the kernel's stores leave it alone.
  struct Noise {
    NoiseSpectrum spectrum;
    NoiseRoot root;
    float variance;  ///< of a root in one frame
  };

  /// Returns the block's weight, which is the inverse of the noise that is left in it.
  TACTUS_PORTABLE float shrink(const Noise& known, const Corner& corner, float (&block)[dct::kArea]) const {
    // The variance is smooth, so a quarter of the pixels tell its mean.
    float share = 0;
    dct::each_place([&](int row, int column) TACTUS_INLINE_LAMBDA {
      if (row % 2 == 1 && (column + row / 2) % 2 == 0) share += corner.in(shares, row, column);
    });
    share = larger(share * (4.0F / dct::kArea), 1e-4F);
    const float variance = strength * share * known.variance;

    corner.transform(roots, block);
    [[maybe_unused]] float guide[dct::kArea];
    if constexpr (Pass == Shrinkage::kResult) corner.transform(pilot, guide);
    float left = known.spectrum.of_rings[0];
    dct::each_place([&](int row, int column) TACTUS_INLINE_LAMBDA {
      const int place = row * dct::kSide + column;
      if (place == 0) return;
      const float power = known.spectrum.of_rings[NoiseSpectrum::ring_of(row, column)];
      if constexpr (Pass == Shrinkage::kResult) {
        const float signal = squared(guide[place]);
        const float gain = quotient(signal, signal + larger(0.8F * variance * power, 1e-30F));
        block[place] *= gain;
        left += squared(gain) * power;
      } else {
        const bool is_kept = fabsf(block[place]) > 2.5F * square_root(variance * power);
        block[place] = is_kept ? block[place] : 0;
        left += is_kept ? power : 0;
      }
    });
    dct::inverse_block(block);
    return quotient(1, share * left);
  }

  /// Where a tile lies in the planes.
  struct Tile {
    int first_group;
    int top;
  };

  TACTUS_PORTABLE void add_block(const Noise& known, Tile tile, int shift, int across, int down,
                                 Scratch& scratch) const {
    const int phase = shift_x(shift);
    const int y = down * dct::kSide + shift_y(shift);
    float block[dct::kArea];
    const float weight = shrink(known, {tile.first_group + across, phase, tile.top + y}, block);
    const auto sum = [&](int row, int column) TACTUS_INLINE_LAMBDA -> float& {
      return scratch.sum(across + (phase + column) / dct::kSide, (phase + column) % dct::kSide, y + row);
    };
    // All loads come before the stores, so that none has to wait for one.
    dct::each_place([&](int row, int column) TACTUS_INLINE_LAMBDA {
      block[row * dct::kSide + column] = sum(row, column) + weight * block[row * dct::kSide + column];
    });
    dct::each_place([&](int row, int column)
                        TACTUS_INLINE_LAMBDA { sum(row, column) = block[row * dct::kSide + column]; });
    scratch.weights[shift][down][across] = weight;
  }

  /// Finishes the pixels of one phase in one block. The first group of a row is incomplete, and only fills
  /// the lanes.
  TACTUS_PORTABLE void divide(const Noise& known, Tile tile, int group, int phase, int down,
                              Scratch& scratch) const {
    const float* weights = &scratch.weights[0][0][0];
    float values[dct::kSide];
    TACTUS_UNROLL
    for (int row = 0; row < dct::kSide; ++row) {
      const int y = down * dct::kSide + row;
      float weight = 0;
      TACTUS_UNROLL
      for (int shift = 0; shift < kShifts; ++shift) {
        const int block_row = shift * kBlocksDown + down - (row < shift_y(shift));
        weight += weights[block_row * kBlocksAcross + group - (phase < shift_x(shift))];
      }
      values[row] = quotient(scratch.sum(group, phase, y), weight);
      if constexpr (Pass != Shrinkage::kPilot) {
        // The mean of roots is lower than the root of the mean, by as much as they vary.
        const float variance = smaller(strength, 1.0F) * known.spectrum.of_pixels * known.variance *
                               shares.at(tile.first_group + group, phase, tile.top + y);
        const float transmission = known.root.undo(values[row]);
        values[row] = transmission + clamped(transmission, 0.0F, variance);
      }
    }
    TACTUS_UNROLL
    for (int row = 0; row < dct::kSide; ++row) {
      if constexpr (Pass != Shrinkage::kPilot)
        scratch.sum(group, phase, down * dct::kSide + row) = values[row];
      else if (group > 0)
        pilot.at(tile.first_group + group, phase, tile.top + down * dct::kSide + row) = values[row];
    }
  }

  /// Stores a column of 8 pixels in the image's own order.
  TACTUS_PORTABLE void store(Tile tile, int column, int down, Scratch& scratch) const {
    const int x = (tile.first_group + 1) * dct::kSide + column - PhasePlane::kMargin;
    TACTUS_UNROLL
    for (int row = down * dct::kSide; row < (down + 1) * dct::kSide; ++row) {
      const int y = tile.top + row - PhasePlane::kMargin;
      const float value = scratch.sum(1 + column / dct::kSide, column % dct::kSide, row);
      if (x < matrix.width && rows.contains(y)) result[y * matrix.width + x] = value;
    }
  }

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int index) const {
    if (noise.frame->is_held != 0) return;
    const Noise known{*spectrum, NoiseRoot(*noise.frame), noise.frame->quantum * noise.scale / 4};
    const Tile tile{(index % tiles_across() * kWidth + dct::kSide - kBeyond) / dct::kSide,
                    first_top() + index / tiles_across() * kHeight};
    team.template in_lanes<Scratch::kSize>(
        1, [&scratch](int i, int /*row*/) TACTUS_INLINE_LAMBDA { scratch.sums[i] = 0; });
    for (int shift = 0; shift < kShifts; ++shift) {
      team.template in_lanes<kBlocksAcross>(
          kBlocksDown, [=, *this, &scratch](int across, int down)
                           TACTUS_INLINE_LAMBDA { add_block(known, tile, shift, across, down, scratch); });
    }
    team.template in_lanes<kBlocksAcross>(
        kHeight, [=, *this, &scratch](int group, int line) TACTUS_INLINE_LAMBDA {
          divide(known, tile, group, line % dct::kSide, 1 + line / dct::kSide, scratch);
        });
    if constexpr (Pass != Shrinkage::kPilot) {
      team.template in_lanes<kWidth>(kBlocksDown - 1,
                                     [=, *this, &scratch](int column, int down)
                                         TACTUS_INLINE_LAMBDA { store(tile, column, 1 + down, scratch); });
    }
  }
};

}  // namespace tactus
