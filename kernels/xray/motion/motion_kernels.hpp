// Optical flow after Lucas and Kanade, with windows of all sizes at once.
//
// Each patch of 4 × 4 pixels, on every level of the pyramid, gives normal equations for its displacement. The
// patches form a quadtree, whose nodes add up the equations below them. From the root downwards, each node
// then corrects its parents' displacement by as much as its equations can prove. So the field is detailed
// where the image has contrast, and smooth where it has only noise.
#pragma once

#include "kernels/math/fast_math.hpp"
#include "kernels/xray/motion/motion_grid.hpp"
#include "kernels/xray/motion/pyramid_kernels.hpp"

namespace tactus {

inline constexpr int kPatchSide = 4;
inline constexpr int kMostPatchesAcross = 64;
inline constexpr int kMostTreeLevels = 7;

/// (xx xy; xy yy) · displacement = (x, y), in units of the noise's inverse variance.
struct NormalEquations {
  float xx, xy, yy, x, y;

  TACTUS_PORTABLE void add(const NormalEquations& other, float weight = 1) {
    xx += weight * other.xx;
    xy += weight * other.xy;
    yy += weight * other.yy;
    x += weight * other.x;
    y += weight * other.y;
  }
  /// Makes them equations for what remains after that displacement.
  TACTUS_PORTABLE void subtract(Displacement known) {
    x -= xx * known.x + xy * known.y;
    y -= xy * known.x + yy * known.y;
  }
};

/// Level 0 has the smallest patches, and the last level one node.
struct PatchTree {
  int levels;
  int image_levels;  ///< is how many of them are large enough to have an image
  MotionLevel images[kMostTreeLevels];
  Extent nodes[kMostTreeLevels];
  int first_node[kMostTreeLevels + 1];

  TACTUS_PORTABLE int node_px(int level) const { return kPatchSide * images[0].binning << level; }
  /// Returns its place in the image.
  TACTUS_PORTABLE Displacement centre_of(int level, int x, int y) const {
    return {(x + 0.5F) * node_px(level) - 0.5F, (y + 0.5F) * node_px(level) - 0.5F};
  }
};

/// A shift, a turn and a magnification of the whole image.
struct WholeMotion {
  Displacement searched;  ///< is the rough shift that the fit starts from
  Displacement at_origin;
  float stretch;
  float turn;

  TACTUS_PORTABLE Displacement at(Displacement place) const {
    return {at_origin.x + stretch * place.x - turn * place.y,
            at_origin.y + stretch * place.y + turn * place.x};
  }
};

/// Linearizes each patch around the field so far. Both images are seen through a cubic B-spline, whose blur
/// hardly depends on the displacement. If they have gaps, their pixels may be NaN, and are then left out.
template <bool HasGaps>
struct MeasurePatches {
  static constexpr bool kNeedsAllRegisters = true;

  PatchTree tree;
  int finest_level;
  MotionGrid field;  ///< has no vectors if nothing is known yet
  NoiseModel noise;
  const float* coarse_noise;  ///< is the noise's power at low frequencies, as a multiple of the model's
  NormalEquations* patches;

  TACTUS_PORTABLE int count() const {
    return tree.first_node[tree.image_levels] - tree.first_node[finest_level];
  }

  struct Spline {
    float value[4];
    float slope[4];

    TACTUS_PORTABLE static Spline at(float t) {
      const float s = 1 - t;
      return {{s * s * s / 6, 2.0F / 3 - t * t * (1 - t / 2), 2.0F / 3 - s * s * (1 - s / 2), t * t * t / 6},
              {-s * s / 2, t * (1.5F * t - 2), s * (2 - 1.5F * s), t * t / 2}};
    }
  };

  struct Patch {
    float value[kPatchSide * kPatchSide];
    float slope_x[kPatchSide * kPatchSide];
    float slope_y[kPatchSide * kPatchSide];
    float darkest = INFINITY;
    float brightest = -INFINITY;
  };

  TACTUS_PORTABLE static Patch sample(const float* pixels, Extent matrix, Between left, Between top) {
    const Spline in_x = Spline::at(left.rest);
    const Spline in_y = Spline::at(top.rest);
    Patch patch{};
    TACTUS_UNROLL
    for (int row = 0; row < kPatchSide + 3; ++row) {
      const float* line = pixels + clamped(top.before + row - 1, 0, matrix.height - 1) * matrix.width;
      float taps[kPatchSide + 3];
      TACTUS_UNROLL
      for (int i = 0; i < kPatchSide + 3; ++i) {
        taps[i] = line[clamped(left.before + i - 1, 0, matrix.width - 1)];
        patch.darkest = smaller(patch.darkest, taps[i]);
        patch.brightest = larger(patch.brightest, taps[i]);
      }
      TACTUS_UNROLL
      for (int i = 0; i < kPatchSide; ++i) {
        float value = 0;
        float slope = 0;
        TACTUS_UNROLL
        for (int tap = 0; tap < 4; ++tap) {
          value += in_x.value[tap] * taps[i + tap];
          slope += in_x.slope[tap] * taps[i + tap];
        }
        TACTUS_UNROLL
        for (int j = 0; j < kPatchSide; ++j) {
          if (row < j || row > j + 3) continue;
          patch.value[j * kPatchSide + i] += in_y.value[row - j] * value;
          patch.slope_x[j * kPatchSide + i] += in_y.value[row - j] * slope;
          patch.slope_y[j * kPatchSide + i] += in_y.slope[row - j] * value;
        }
      }
    }
    return patch;
  }

  TACTUS_PORTABLE static float remove_mean(float (&values)[kPatchSide * kPatchSide]) {
    float mean = 0;
    TACTUS_UNROLL
    for (const float value : values) mean += value * (1.0F / (kPatchSide * kPatchSide));
    TACTUS_UNROLL
    for (float& value : values) value -= mean;
    return mean;
  }

  /// Gives the gaps the mean of the other pixels, so that nothing is left of them without that mean.
  TACTUS_PORTABLE static void fill_gaps(Patch& before, Patch& now) {
    float count = 1e-6F;
    float sums[4] = {};
    bool is_known[kPatchSide * kPatchSide];
    TACTUS_UNROLL
    for (int i = 0; i < kPatchSide * kPatchSide; ++i) {
      // A test for at least 0 would not do, since ptxas takes that to hold for NaN too.
      is_known[i] = fabsf(now.value[i] - before.value[i]) < INFINITY;
      count += is_known[i] ? 1 : 0;
      sums[0] += is_known[i] ? now.value[i] : 0;
      sums[1] += is_known[i] ? before.value[i] : 0;
      sums[2] += is_known[i] ? before.slope_x[i] : 0;
      sums[3] += is_known[i] ? before.slope_y[i] : 0;
    }
    const float share = 1 / count;
    TACTUS_UNROLL
    for (int i = 0; i < kPatchSide * kPatchSide; ++i) {
      now.value[i] = is_known[i] ? now.value[i] : share * sums[0];
      before.value[i] = is_known[i] ? before.value[i] : share * sums[1];
      before.slope_x[i] = is_known[i] ? before.slope_x[i] : share * sums[2];
      before.slope_y[i] = is_known[i] ? before.slope_y[i] : share * sums[3];
    }
  }

  TACTUS_PORTABLE void operator()(int index) const {
    const int node = tree.first_node[finest_level] + index;
    int level = finest_level;
    while (node >= tree.first_node[level + 1]) ++level;
    const MotionLevel& images = tree.images[level];
    const int left = (node - tree.first_node[level]) % tree.nodes[level].width * kPatchSide;
    const int top = (node - tree.first_node[level]) / tree.nodes[level].width * kPatchSide;
    const auto binning = static_cast<float>(images.binning);
    const Displacement known = field.vectors == nullptr
                                   ? Displacement{}
                                   : field.at((left + kPatchSide / 2.0F) * binning - 0.5F,
                                              (top + kPatchSide / 2.0F) * binning - 0.5F);
    const float was_left = left + known.x / binning;
    const float was_top = top + known.y / binning;
    Patch before = sample(images.reference, images.matrix, Between::at(was_left), Between::at(was_top));
    Patch now = sample(images.current, images.matrix, {left, 0}, {top, 0});
    if constexpr (HasGaps) fill_gaps(before, now);
    remove_mean(before.value);
    remove_mean(before.slope_x);
    remove_mean(before.slope_y);
    const float brightness = exp2f(remove_mean(now.value));

    NormalEquations sums{};
    float misfit = 0;
    TACTUS_UNROLL
    for (int i = 0; i < kPatchSide * kPatchSide; ++i) {
      const float change = now.value[i] - before.value[i];
      const float dx = before.slope_x[i];
      const float dy = before.slope_y[i];
      sums.add({dx * dx, dx * dy, dy * dy, dx * change, dy * change});
      misfit += change * change;
    }
    // A patch counts less the worse it fits, and no patch is believed to better than a share of its pixels.
    constexpr float kSquaredOctavesPerUnit = 2.081F;
    const float variance = kSquaredOctavesPerUnit * noise.frame->quantum * noise.scale * *coarse_noise /
                           (brightness * squared(binning));
    const float outside = larger(larger(-smaller(was_left, was_top), 0.0F),
                                 larger(larger(was_left, 1.0F * left) + kPatchSide - images.matrix.width,
                                        larger(was_top, 1.0F * top) + kPatchSide - images.matrix.height));
    // A very strong edge is usually the collimator's, which stands still while the patient moves.
    const float contrast = sums.xx + sums.yy;
    const float step_octaves = larger(now.brightest - now.darkest - 1.5F, 0.0F);
    const float of_edge = HasGaps ? 0 : 10 * squared(squared(contrast)) + squared(squared(step_octaves));
    const float weight = clamped(1.5F - outside, 0.0F, 1.0F) /
                         (variance + 0.2F * misfit + 0.003F * contrast + of_edge + 1e-9F);
    sums.subtract({-known.x / binning, -known.y / binning});
    const float per_px = weight / binning;
    const float per_squared_px = per_px / binning;
    patches[node] = {sums.xx * per_squared_px, sums.xy * per_squared_px, sums.yy * per_squared_px,
                     sums.x * per_px, sums.y * per_px};
  }
};

/// Solves the tree in one team. The result has a displacement for each node of level 1.
struct SolveMotion {
  static constexpr int kMostNodes = (kMostPatchesAcross * kMostPatchesAcross - 1) / 3;

  PatchTree tree;
  int finest_level;  ///< of those that were measured
  float reach_px;    ///< no displacement is longer along either axis
  const NormalEquations* patches;
  Displacement* field;
  const WholeMotion* whole;  ///< may be null; otherwise the tree and its reach are for what that leaves
  bool refines;  ///< whether they are for what the field so far leaves, in place of the whole motion

  /// Both leave out level 0, and have a square for each other level.
  struct Scratch {
    NormalEquations equations[kMostNodes];
    Displacement moved[kMostNodes];
  };

  /// The steps are short and wait for each other, so their indices take shifts in place of divisions.
  struct Level {
    int index;
    Extent nodes;

    TACTUS_PORTABLE int pitch_bits() const { return kMostTreeLevels - 1 - index; }
    TACTUS_PORTABLE int place(int x, int y) const {
      return ((1 << 2 * pitch_bits()) - 1) / 3 + (y << pitch_bits()) + x;
    }
    TACTUS_PORTABLE bool has(int x, int y) const {
      return (x >= 0) & (x < nodes.width) & (y >= 0) & (y < nodes.height);
    }
    TACTUS_PORTABLE int nearest(int x, int y) const {
      return place(clamped(x, 0, nodes.width - 1), clamped(y, 0, nodes.height - 1));
    }

    template <class Team, class Work>
    TACTUS_PORTABLE void each(const Team& team, const Work& work) const {
      team.each(nodes.height << pitch_bits(), [&](int i) {
        if (const int x = i & ((1 << pitch_bits()) - 1); x < nodes.width) work(x, i >> pitch_bits());
      });
    }

    /// Interpolates at a node that lies so many levels below.
    TACTUS_PORTABLE Displacement moved_at(const Scratch& scratch, int x, int y, int levels_below) const {
      const float scale = quotient(1, static_cast<float>(1 << levels_below));
      const Between across = Between::at((x + 0.5F) * scale - 0.5F);
      const Between down = Between::at((y + 0.5F) * scale - 0.5F);
      Displacement sum{};
      TACTUS_UNROLL
      for (int corner = 0; corner < 4; ++corner) {
        const Displacement moved =
            scratch.moved[nearest(across.before + corner % 2, down.before + corner / 2)];
        const float weight =
            (corner % 2 == 0 ? 1 - across.rest : across.rest) * (corner < 2 ? 1 - down.rest : down.rest);
        sum = {sum.x + weight * moved.x, sum.y + weight * moved.y};
      }
      return sum;
    }
  };

  TACTUS_PORTABLE Level level_at(int index) const { return {index, tree.nodes[index]}; }

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int /*index*/) const {
    const int lowest = larger(finest_level, 1);
    const WholeMotion base = whole == nullptr ? WholeMotion{} : *whole;
    for (int index = lowest; index < tree.levels; ++index) {
      const Level level = level_at(index);
      level.each(team, [&](int x, int y) { gather(scratch, base, level, x, y); });
    }
    for (int index = tree.levels - 1; index >= lowest; --index) {
      const Level level = level_at(index);
      if (index + 1 < tree.levels) level.each(team, [&](int x, int y) { inherit(scratch, level, x, y); });
      level.each(team, [&](int x, int y) { correct(scratch, level, x, y); });
    }
    level_at(1).each(team, [&](int x, int y) {
      const Displacement moved = level_at(lowest).moved_at(scratch, x, y, lowest - 1);
      const Displacement known =
          refines ? field[y * tree.nodes[1].width + x] : base.at(tree.centre_of(1, x, y));
      field[y * tree.nodes[1].width + x] = {known.x + clamped(moved.x, -reach_px, reach_px),
                                            known.y + clamped(moved.y, -reach_px, reach_px)};
    });
  }

  TACTUS_PORTABLE NormalEquations patch(const WholeMotion& base, int level, int x, int y) const {
    NormalEquations equations = patches[tree.first_node[level] + y * tree.nodes[level].width + x];
    const Displacement centre = tree.centre_of(level, x, y);
    const MotionGrid known{field, tree.nodes[1], quotient(1, static_cast<float>(tree.node_px(1)))};
    equations.subtract(refines ? known.extrapolated_at(centre.x, centre.y) : base.at(centre));
    return equations;
  }

  TACTUS_PORTABLE void gather(Scratch& scratch, const WholeMotion& base, const Level& level, int x,
                              int y) const {
    NormalEquations sum{};
    if (level.index < tree.image_levels) sum = patch(base, level.index, x, y);
    const Level below = level_at(level.index - 1);
    const auto add_children = [&](const auto& child_at) TACTUS_INLINE_LAMBDA {
      TACTUS_UNROLL
      for (int child = 0; child < 4; ++child) {
        const int i = 2 * x + child % 2;
        const int j = 2 * y + child / 2;
        sum.add(child_at(smaller(i, below.nodes.width - 1), smaller(j, below.nodes.height - 1)),
                below.has(i, j) ? 1 : 0);
      }
    };
    if (level.index == 1 && finest_level == 0)
      add_children([&](int i, int j) TACTUS_INLINE_LAMBDA { return patch(base, 0, i, j); });
    else if (level.index > finest_level)
      add_children([&](int i, int j) TACTUS_INLINE_LAMBDA { return scratch.equations[below.place(i, j)]; });
    scratch.equations[level.place(x, y)] = sum;
    scratch.moved[level.place(x, y)] = {};
  }

  TACTUS_PORTABLE void inherit(Scratch& scratch, const Level& level, int x, int y) const {
    const Displacement moved = level_at(level.index + 1).moved_at(scratch, x, y, 1);
    scratch.moved[level.place(x, y)] = moved;
    scratch.equations[level.place(x, y)].subtract(moved);
  }

  TACTUS_PORTABLE void correct(Scratch& scratch, const Level& level, int x, int y) const {
    NormalEquations sum{};
    TACTUS_UNROLL
    for (int tap = 0; tap < 9; ++tap) {
      const int i = x + tap % 3 - 1;
      const int j = y + tap / 3 - 1;
      const float weight = (tap % 3 == 1 ? 1 : 0.5F) * (tap / 3 == 1 ? 1 : 0.5F);
      sum.add(scratch.equations[level.nearest(i, j)], level.has(i, j) ? weight : 0);
    }
    // Before any evidence, a node is expected to differ from its parents by this share of its side.
    const float strain = level.index + 1 == tree.levels ? 0.1F : 0.03F;
    const float prior = quotient(1, squared(strain * static_cast<float>(tree.node_px(level.index)))) +
                        1e-4F * (sum.xx + sum.yy);
    const float xx = sum.xx + prior;
    const float yy = sum.yy + prior;
    const float inverse = quotient(1, xx * yy - squared(sum.xy));
    const Displacement step{(yy * sum.x - sum.xy * sum.y) * inverse, (xx * sum.y - sum.xy * sum.x) * inverse};
    // Noise alone would lower the misfit by about 2, so a still image gets no motion at all.
    const float gain = step.x * sum.x + step.y * sum.y;
    const float share = larger(1 - squared(quotient(2, larger(gain, 1e-9F))), 0.0F);
    Displacement& moved = scratch.moved[level.place(x, y)];
    moved = {moved.x + share * step.x, moved.y + share * step.y};
  }
};

}  // namespace tactus
