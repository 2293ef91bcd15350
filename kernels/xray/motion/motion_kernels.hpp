// Optical flow after Lucas and Kanade, with windows of all sizes at once.
//
// Each patch of 4 × 4 pixels, on every level of the pyramid, gives normal equations for its displacement. The
// patches form a quadtree, whose nodes add up the equations below them. From the root downwards, each node
// then corrects its parents' displacement by as much as its equations can prove. So the field is detailed
// where the image has contrast, and smooth where it has only noise.
#pragma once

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
  TACTUS_PORTABLE Displacement centre_of(int level, int node) const {
    const int row = node / nodes[level].width;
    return {(node % nodes[level].width + 0.5F) * node_px(level) - 0.5F, (row + 0.5F) * node_px(level) - 0.5F};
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
      for (int i = 0; i < kPatchSide + 3; ++i)
        taps[i] = line[clamped(left.before + i - 1, 0, matrix.width - 1)];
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
      is_known[i] = fabsf(now.value[i] - before.value[i]) >= 0;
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
    const float weight = clamped(1.5F - outside, 0.0F, 1.0F) /
                         (variance + 0.2F * misfit + 0.003F * (sums.xx + sums.yy) + 1e-9F);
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

  /// Both leave out level 0.
  struct Scratch {
    NormalEquations equations[kMostNodes];
    Displacement moved[kMostNodes];
  };

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int /*index*/) const {
    for (int level = 1; level < tree.levels; ++level)
      team.each(tree.nodes[level].area(), [&](int node) { gather(scratch, level, node); });
    for (int level = tree.levels - 1; level > 0; --level) {
      team.each(tree.nodes[level].area(), [&](int node) { inherit(scratch, level, node); });
      if (level >= finest_level)
        team.each(tree.nodes[level].area(), [&](int node) { correct(scratch, level, node); });
    }
    team.each(tree.nodes[1].area(), [&](int node) {
      const Displacement moved = scratch.moved[node];
      const Displacement base = refines ? field[node] : base_at(1, node);
      field[node] = {base.x + clamped(moved.x, -reach_px, reach_px),
                     base.y + clamped(moved.y, -reach_px, reach_px)};
    });
  }

  TACTUS_PORTABLE int first_of(int level) const { return tree.first_node[level] - tree.first_node[1]; }

  TACTUS_PORTABLE Displacement base_at(int level, int node) const {
    if (whole == nullptr) return {};
    const Displacement centre = tree.centre_of(level, node);
    const MotionGrid known{field, tree.nodes[1], 1.0F / tree.node_px(1)};
    return refines ? known.extrapolated_at(centre.x, centre.y) : whole->at(centre);
  }

  TACTUS_PORTABLE NormalEquations patch(int level, int node) const {
    NormalEquations equations = patches[tree.first_node[level] + node];
    if (whole != nullptr) equations.subtract(base_at(level, node));
    return equations;
  }

  TACTUS_PORTABLE void gather(Scratch& scratch, int level, int node) const {
    NormalEquations sum{};
    if (level >= finest_level && level < tree.image_levels) sum = patch(level, node);
    const Extent below = tree.nodes[level - 1];
    TACTUS_UNROLL
    for (int child = 0; child < 4; ++child) {
      const int x = node % tree.nodes[level].width * 2 + child % 2;
      const int y = node / tree.nodes[level].width * 2 + child / 2;
      const int index = y * below.width + x;
      if (level > finest_level && x < below.width && y < below.height)
        sum.add(level == 1 ? patch(0, index) : scratch.equations[first_of(level - 1) + index]);
    }
    scratch.equations[first_of(level) + node] = sum;
  }

  TACTUS_PORTABLE void inherit(Scratch& scratch, int level, int node) const {
    Displacement moved{};
    if (level + 1 < tree.levels) {
      const MotionGrid parents{scratch.moved + first_of(level + 1), tree.nodes[level + 1], 0.5F};
      const int row = node / tree.nodes[level].width;
      moved = parents.at(static_cast<float>(node % tree.nodes[level].width), static_cast<float>(row));
    }
    scratch.moved[first_of(level) + node] = moved;
    scratch.equations[first_of(level) + node].subtract(moved);
  }

  TACTUS_PORTABLE void correct(Scratch& scratch, int level, int node) const {
    const Extent nodes = tree.nodes[level];
    NormalEquations sum{};
    TACTUS_UNROLL
    for (int tap = 0; tap < 9; ++tap) {
      const int x = node % nodes.width + tap % 3 - 1;
      const int y = node / nodes.width + tap / 3 - 1;
      if (x >= 0 && x < nodes.width && y >= 0 && y < nodes.height) {
        sum.add(scratch.equations[first_of(level) + y * nodes.width + x],
                (tap % 3 == 1 ? 1 : 0.5F) * (tap / 3 == 1 ? 1 : 0.5F));
      }
    }
    // Before any evidence, a node is expected to differ from its parents by this share of its side.
    const float strain = level + 1 == tree.levels ? 0.1F : 0.03F;
    const float prior =
        1 / squared(strain * static_cast<float>(tree.node_px(level))) + 1e-4F * (sum.xx + sum.yy);
    const float xx = sum.xx + prior;
    const float yy = sum.yy + prior;
    const float inverse = 1 / (xx * yy - squared(sum.xy));
    const Displacement step{(yy * sum.x - sum.xy * sum.y) * inverse, (xx * sum.y - sum.xy * sum.x) * inverse};
    // Noise alone would lower the misfit by about 2, so a still image gets no motion at all.
    const float gain = step.x * sum.x + step.y * sum.y;
    const float share = larger(1 - squared(2 / larger(gain, 1e-9F)), 0.0F);
    Displacement& moved = scratch.moved[first_of(level) + node];
    moved = {moved.x + share * step.x, moved.y + share * step.y};
  }
};

}  // namespace tactus
