// The motion of the whole image, for a reference from long ago. A search finds the shift, however far the
// table has moved. The patches then give the shift, turn and magnification that the tree only has to correct.
#pragma once

#include "kernels/sums.hpp"
#include "kernels/xray/motion/motion_kernels.hpp"

namespace tactus {

inline constexpr int kMostSearchSide = 40;

/// Shifts reach half of the image to either side.
struct ShiftRange {
  MotionLevel level;

  TACTUS_PORTABLE int columns() const { return level.matrix.width / 2 * 2 + 1; }
  TACTUS_PORTABLE int rows() const { return level.matrix.height / 2 * 2 + 1; }
};

/// Correlates the directions of the two images' slopes. A vessel or an instrument then has no more say than
/// faint anatomy of its size. A team takes one row of shifts.
struct ScoreShifts {
  static constexpr int kParts = 10;
  static constexpr int kPixels = kMostSearchSide * kMostSearchSide;

  struct Scratch {
    float reference[2][kPixels];
    float current[2][kPixels];
    Sums<3> parts[kParts * (kMostSearchSide + 1)];
  };

  ShiftRange range;
  float* scores;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int row_of_shifts) const {
    const Extent matrix = range.level.matrix;
    const int columns = range.columns();
    const int dy = row_of_shifts - matrix.height / 2;
    team.each(matrix.area(), [&](int pixel) {
      store_direction(range.level.reference, pixel, scratch.reference);
      store_direction(range.level.current, pixel, scratch.current);
    });
    team.each(kParts * columns, [&](int index) {
      const int dx = index % columns - matrix.width / 2;
      Sums<3> sums{};
      for (int y = larger(-dy, 0) + index / columns; y < matrix.height - larger(dy, 0); y += kParts) {
        for (int x = larger(-dx, 0); x < matrix.width - larger(dx, 0); ++x) {
          const int now = y * matrix.width + x;
          const int before = now + dy * matrix.width + dx;
          const float now_x = scratch.current[0][now];
          const float now_y = scratch.current[1][now];
          const float before_x = scratch.reference[0][before];
          const float before_y = scratch.reference[1][before];
          const float power = squared(now_x) + squared(now_y);
          const float power_before = squared(before_x) + squared(before_y);
          sums += {now_x * before_x + now_y * before_y, power_before > 0 ? power : 0,
                   power > 0 ? power_before : 0};
        }
      }
      scratch.parts[index] = sums;
    });
    team.each(columns, [&](int column) {
      const Sums<3> sums = sum_of(kParts, [&](int part) { return scratch.parts[part * columns + column]; });
      // A small overlap may agree by chance, and of shifts that fit alike, the shortest is the likeliest.
      const float correlation =
          sums.value[0] / (sqrtf(sums.value[1] * sums.value[2]) + 0.02F * matrix.area());
      const int dx = column - matrix.width / 2;
      const float length = sqrtf(squared(dx) + squared(dy));
      scores[row_of_shifts * columns + column] =
          correlation - 0.3F * length / larger(matrix.width, matrix.height);
    });
  }

  TACTUS_PORTABLE void store_direction(const float* image, int pixel, float (&directions)[2][kPixels]) const {
    constexpr float kFaintOctaves = 0.02F;
    const Extent matrix = range.level.matrix;
    const int x = pixel % matrix.width;
    const int y = pixel / matrix.width;
    const bool is_inner = x > 0 && y > 0 && x + 1 < matrix.width && y + 1 < matrix.height;
    const float dx = is_inner ? image[pixel + 1] - image[pixel - 1] : NAN;
    const float dy = is_inner ? image[pixel + matrix.width] - image[pixel - matrix.width] : NAN;
    const float scale = 1 / sqrtf(squared(dx) + squared(dy) + squared(kFaintOctaves));
    directions[0][pixel] = scale > 0 ? scale * dx : 0;
    directions[1][pixel] = scale > 0 ? scale * dy : 0;
  }
};

/// Starts the field at the best shift, or at none if no shift is convincing.
struct ChooseShift {
  struct Scratch {};

  ShiftRange range;  ///< has no pixels if there was no search
  const float* scores;
  int cells;
  Displacement* field;
  WholeMotion* whole;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& /*scratch*/, int /*only*/) const {
    constexpr float kLeastScore = 0.3F;
    Displacement shift{};
    if (range.level.current != nullptr) {
      const int best = team.best(range.columns() * range.rows(), [&](int index) { return scores[index]; });
      const int dx = best % range.columns() - range.level.matrix.width / 2;
      const int dy = best / range.columns() - range.level.matrix.height / 2;
      if (scores[best] > kLeastScore)
        shift = {1.0F * dx * range.level.binning, 1.0F * dy * range.level.binning};
    }
    team.each(cells, [&](int cell) {
      field[cell] = shift;
      if (cell == 0) whole->searched = shift;
    });
  }
};

/// Fits the whole motion to the patches' equations.
struct FitWholeMotion {
  static constexpr int kUnknowns = 4;
  static constexpr int kSums = kUnknowns * (kUnknowns + 3) / 2;

  PatchTree tree;
  int finest_level;
  Extent matrix;
  const NormalEquations* patches;
  WholeMotion* whole;

  TACTUS_PORTABLE float radius_px() const { return larger(matrix.width, matrix.height) / 2.0F; }

  /// Returns the upper triangle of the normal equations row by row, each with its right-hand side.
  TACTUS_PORTABLE Sums<kSums> operator()(int index) const {
    const int node = tree.first_node[finest_level] + index;
    int level = finest_level;
    while (node >= tree.first_node[level + 1]) ++level;
    const int place = node - tree.first_node[level];
    const Displacement centre =
        tree.centre_of(level, place % tree.nodes[level].width, place / tree.nodes[level].width);
    const float u = (centre.x - matrix.width / 2.0F) / radius_px();
    const float v = (centre.y - matrix.height / 2.0F) / radius_px();
    const Displacement modes[kUnknowns] = {{1, 0}, {0, 1}, {u, v}, {-v, u}};
    NormalEquations patch = patches[node];
    patch.subtract(whole->searched);
    Sums<kSums> sums{};
    int sum = 0;
    TACTUS_UNROLL
    for (int row = 0; row < kUnknowns; ++row) {
      const Displacement a = modes[row];
      TACTUS_UNROLL
      for (int column = row; column < kUnknowns; ++column) {
        const Displacement b = modes[column];
        sums.value[sum++] = a.x * (patch.xx * b.x + patch.xy * b.y) + a.y * (patch.xy * b.x + patch.yy * b.y);
      }
      sums.value[sum++] = a.x * patch.x + a.y * patch.y;
    }
    return sums;
  }

  TACTUS_PORTABLE void finish(const Sums<kSums>& sums) const {
    float rows[kUnknowns][kUnknowns + 1];
    int sum = 0;
    TACTUS_UNROLL
    for (int row = 0; row < kUnknowns; ++row) {
      TACTUS_UNROLL
      for (int column = row; column <= kUnknowns; ++column) rows[row][column] = sums.value[sum++];
      // Where the image cannot tell, as along parallel edges, the searched shift stays.
      rows[row][row] +=
          1 / squared(0.03F * radius_px()) + 1e-4F * (sums.value[0] + sums.value[kUnknowns + 1]);
    }
    TACTUS_UNROLL
    for (int pivot = 0; pivot < kUnknowns; ++pivot) {
      TACTUS_UNROLL
      for (int row = pivot + 1; row < kUnknowns; ++row) {
        TACTUS_UNROLL
        for (int column = row; column <= kUnknowns; ++column)
          rows[row][column] -= rows[pivot][row] / rows[pivot][pivot] * rows[pivot][column];
      }
    }
    float found[kUnknowns];
    TACTUS_UNROLL
    for (int row = kUnknowns - 1; row >= 0; --row) {
      float rest = rows[row][kUnknowns];
      TACTUS_UNROLL
      for (int column = row + 1; column < kUnknowns; ++column) rest -= rows[row][column] * found[column];
      found[row] = clamped(rest / rows[row][row], -0.3F * radius_px(), 0.3F * radius_px());
    }
    WholeMotion next{whole->searched, {}, found[2] / radius_px(), found[3] / radius_px()};
    const Displacement at_centre = next.at({matrix.width / 2.0F, matrix.height / 2.0F});
    next.at_origin = {next.searched.x + found[0] - at_centre.x, next.searched.y + found[1] - at_centre.y};
    *whole = next;
  }
};

}  // namespace tactus
