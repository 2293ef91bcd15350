// The field that a collimator or an image intensifier leaves open. docs/fluoroscopy.md states the rules.
#pragma once

#include <cstdint>

#include "kernels/image/image_expression.hpp"
#include "kernels/sums.hpp"
#include "kernels/xray/frame_state.hpp"

namespace tactus {

/// The part of the image that the collimator leaves open, on a grid of cells.
struct OpenField {
  static constexpr int kMostCells = 64;

  SampleGrid grid;
  std::uint64_t* rows;  ///< a bit a cell

  TACTUS_PORTABLE bool contains(int x, int y) const {
    return (rows[grid.row_at(y)] >> grid.column_at(x) & 1) != 0;
  }
};

/// A cell's level is the median of four samples, which a stray photon or a letter's stroke does not raise.
struct MeasureCells {
  Extent cells;
  SampleGrid samples;
  Plane image;
  float* levels;

  TACTUS_PORTABLE void operator()(int column, int row) const {
    const int left = column * samples.cells.width / cells.width;
    const int right = larger(left, (column + 1) * samples.cells.width / cells.width - 1);
    const int top = row * samples.cells.height / cells.height;
    const int bottom = larger(top, (row + 1) * samples.cells.height / cells.height - 1);
    const float a = image(samples.x(left), samples.y(top));
    const float b = image(samples.x(right), samples.y(top));
    const float c = image(samples.x(left), samples.y(bottom));
    const float d = image(samples.x(right), samples.y(bottom));
    const float median = (larger(smaller(a, b), smaller(c, d)) + smaller(larger(a, b), larger(c, d))) / 2;
    levels[row * cells.width + column] = larger(median, 0.0F);
  }
};

/// Walks inwards from both ends of every row and column of cells, past those that are outside the field. The
/// field is convex, so dark anatomy belongs to it wherever open cells lie on both of its sides.
///
/// A cell is outside if it is dark and behind an edge. It is also outside if it has the level of an even
/// *surround*, provided that this ends at a sharp edge around a convex field. Whatever surrounds such a field
/// covers a corner.
struct FindOpenField {
  static constexpr int kSide = OpenField::kMostCells;
  static constexpr int kStride = kSide + 1;  // spreads a column over the banks of shared memory
  static constexpr int kLegs = 8;            // two along the border from each corner
  static constexpr int kLegCells = 8;

  struct Surround {
    float level;
    float tolerance;
    bool is_painted;  ///< whether it has no noise, though the image has
    float rank;       ///< the likeliest has the highest; 0 is none
  };

  /// What a line tells of the surround's edge.
  enum Sum : int { kEdges, kSharp, kConcave, kCells, kLike, kSums };

  struct Scratch {
    float levels[kSide * kStride];
    Surround surrounds[kLegs];
    int dark_cells[4 * kSide];  ///< are counted from each end
    int outer_cells[4 * kSide];
    Sums<kSums> edges[4 * kSide];
    int penumbra_ends[4 * kSide];
    std::uint64_t rows[3][kSide];  ///< the field, and what is left as its edge is taken off twice
  };

  OpenField field;
  const float* levels;
  const FrameState* frame;
  float collimated_below;             ///< is a share of the frame's level
  float file_white;                   ///< the transmission at the file's full scale; 0 if unknown
  const float* dark_level = nullptr;  ///< is what FindDarkAnatomy has found, if it was run

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int /*only*/) const {
    const Extent cells = field.grid.cells;
    const float darkest =
        smaller(collimated_below * frame->level, has_dark_anatomy() ? *dark_level / 4 : INFINITY);
    if (smaller(cells.width, cells.height) < kLegCells) {
      team.each(cells.height, [&](int row) { field.rows[row] = ~std::uint64_t{0}; });
      return;
    }
    team.each(kSide * cells.height, [&](int index) {
      const int row = index / kSide;
      const int column = index % kSide;
      if (column < cells.width) scratch.levels[row * kStride + column] = levels[row * cells.width + column];
    });
    team.each(kLegs, [&](int leg) { scratch.surrounds[leg] = surround_at(scratch, leg, darkest); });
    Surround surround = scratch.surrounds[0];
    for (const Surround& other : scratch.surrounds) surround = other.rank > surround.rank ? other : surround;

    team.each(ends(), [&](int end) {
      const Line line = line_from(scratch, end);
      const int dark = line.count_while(0, [&](float level) { return level < darkest; });
      scratch.dark_cells[end] = count_behind_edge(scratch, line, dark);
      if (surround.rank == 0) return;
      scratch.outer_cells[end] =
          line.count_while(dark, [&](float level) { return level < darkest || is_like(surround, level); });
    });
    const bool is_surrounded = surround.rank > 0 && encloses_field(team, scratch, surround);
    mark_field(team, scratch, is_surrounded ? scratch.outer_cells : scratch.dark_cells);
  }

 private:
  struct Line {
    const float* first;
    int step;
    int cells;

    TACTUS_PORTABLE float operator[](int cell) const { return first[cell * step]; }

    /// One cell that is not outside may be noise, so it takes two in a row. Several cells are fetched at
    /// once, since a GPU thread would wait for each.
    template <class IsOutside>
    TACTUS_PORTABLE int count_while(int start, const IsOutside& is_outside) const {
      constexpr int kAtOnce = 8;
      for (; start + 1 < cells; start += kAtOnce) {
        int found = cells;
        bool is_next_inside = false;
        TACTUS_UNROLL
        for (int cell = start + kAtOnce; cell >= start; --cell) {
          const bool is_inside = !is_outside((*this)[smaller(cell, cells - 1)]) && cell < cells;
          found = is_inside && is_next_inside ? cell : found;
          is_next_inside = is_inside;
        }
        if (found < cells) return found;
      }
      return cells;
    }

    /// Returns where the steep rise from `start` on is nearly over. That is `start` itself at a sharp edge.
    TACTUS_PORTABLE int penumbra_end(int start) const {
      int end = start;
      bool rises = start > 0;
      TACTUS_UNROLL
      for (int ahead = 0; ahead < 6; ++ahead) {
        const int cell = smaller(start + ahead, cells - 2);
        rises &= cell == start + ahead && (*this)[cell + 1] > 1.2F * (*this)[cell];
        end = rises ? cell : end;
      }
      return end;
    }
  };

  TACTUS_PORTABLE bool has_dark_anatomy() const { return dark_level != nullptr && *dark_level > 0; }

  /// Counts the lines' ends: those of the rows, left before right, and then those of the columns.
  TACTUS_PORTABLE int ends() const { return 2 * (field.grid.cells.height + field.grid.cells.width); }

  TACTUS_PORTABLE Line line_from(const Scratch& scratch, int end) const {
    const Extent cells = field.grid.cells;
    const Line line = end / 2 < cells.height
                          ? Line{scratch.levels + end / 2 * kStride, 1, cells.width}
                          : Line{scratch.levels + (end / 2 - cells.height), kStride, cells.height};
    return end % 2 == 0 ? line : Line{line.first + (line.cells - 1) * line.step, -line.step, line.cells};
  }

  /// Returns how many of a line's first `dark` cells lie behind a steep fall. An abdomen may be as dark as a
  /// blade's shadow, but gets there gradually. The line may meet the edge at a flat angle, so all sides
  /// count.
  TACTUS_PORTABLE int count_behind_edge(const Scratch& scratch, const Line& line, int dark) const {
    constexpr int kReach = 3;
    constexpr float kShareBeyondEdge = 0.15F;  // of the frame's level, beside a cell that is only just dark
    if (dark == line.cells) return dark;
    for (; dark > 0; --dark) {
      const int cell = static_cast<int>(line.first - scratch.levels) + (dark - 1) * line.step;
      const auto at = [&](int right, int down) {
        return scratch.levels[clamped(cell / kStride + down, 0, field.grid.cells.height - 1) * kStride +
                              clamped(cell % kStride + right, 0, field.grid.cells.width - 1)];
      };
      const float brightest =
          larger(larger(at(-kReach, 0), at(kReach, 0)), larger(at(0, -kReach), at(0, kReach)));
      if (collimated_below * brightest >= kShareBeyondEdge * at(0, 0)) break;
    }
    return dark;
  }

  TACTUS_PORTABLE static bool is_like(const Surround& surround, float level) {
    const float excess = level - surround.level;
    return (surround.is_painted ? fabsf(excess) : excess) <= surround.tolerance;
  }

  TACTUS_PORTABLE Line leg_of(const Scratch& scratch, int leg) const {
    const int rows = field.grid.cells.height;
    const int line = leg < 2 ? 0 : leg < 4 ? rows - 1 : leg < 6 ? rows : ends() / 2 - 1;
    return line_from(scratch, 2 * line + leg % 2);
  }

  TACTUS_PORTABLE Surround surround_at(const Scratch& scratch, int leg, float darkest) const {
    const Line line = leg_of(scratch, leg);
    float level = line[0] / kLegCells;
    float variance = 0;
    for (int cell = 1; cell < kLegCells; ++cell) {
      level += line[cell] / kLegCells;
      variance += squared(line[cell] - line[cell - 1]) / (2 * (kLegCells - 1));
    }
    if (collimated_below == 0 || !(level > darkest / 4)) return {};
    const float quantum_variance = 0.3F * frame->measured_quantum * level;  // of a median of four
    const bool is_darker = level < 0.8F * frame->level;
    const bool is_painted = variance < 1e-3F * quantum_variance && quantum_variance > 1e-6F * squared(level);
    // What is even at the full scale is saturated, and so no surround.
    if (is_painted && (is_darker || (!frame->has_flat && level < 0.9F * file_white)))
      return {level, 0.03F * level, true, 2};
    // An even surround would take all that is darker with it.
    if (has_dark_anatomy()) return {};
    const float tolerance = larger(3.5F * sqrtf(larger(variance, quantum_variance)), 0.2F * level);
    return {level, tolerance, false, is_darker ? 1 - level / frame->level : 0};
  }

  /// Dark anatomy at the border fades into the rest, bulges into it as a diaphragm does, or recurs within it.
  template <class Team>
  TACTUS_PORTABLE bool encloses_field(const Team& team, Scratch& scratch, const Surround& surround) const {
    team.each(ends(), [&](int end) { scratch.edges[end] = describe_edge(scratch, surround, end); });
    const Sums<kSums> sums = team.sum(ends(), [&](int end) { return scratch.edges[end]; });
    const float* sum = sums.value;
    // Beside the open beam, an even shadow that leaves a corner free is as likely a plate to be looked at.
    bool covers_corners = true;
    for (int leg = 0; leg < 4; ++leg) covers_corners &= is_like(surround, leg_of(scratch, leg)[0]);
    return sum[kEdges] > ends() / 16.0F && sum[kSharp] > 0.7F * sum[kEdges] &&
           sum[kConcave] < 0.1F * sum[kEdges] && sum[kCells] > 0.1F * field.grid.count() &&
           sum[kLike] < 0.15F * sum[kCells] && (covers_corners || !frame->has_plateau);
  }

  TACTUS_PORTABLE Sums<kSums> describe_edge(const Scratch& scratch, const Surround& surround, int end) const {
    const int* outer = scratch.outer_cells;
    const Line line = line_from(scratch, end);
    Sums<kSums> terms{};
    if (outer[end] == line.cells) return terms;
    const int middle = (outer[end] + line.cells - outer[end ^ 1]) / 2;
    int like = 0;
    for (int cell = outer[end]; cell < middle; ++cell) like += is_like(surround, line[cell]) ? 1 : 0;
    terms.value[kLike] = like;
    terms.value[kCells] = (line.cells - outer[end] - outer[end ^ 1]) / 2.0F;
    if (outer[end] == 0) return terms;
    float step = 0;
    for (int cell = outer[end]; cell < smaller(outer[end] + 3, line.cells); ++cell)
      step = larger(step, fabsf(line[cell] - surround.level));
    terms.value[kEdges] = 1;
    // Anatomy that fades into the dark is far from the surround's level long before it stops being dark.
    const bool fades = scratch.dark_cells[end] < outer[end] && !is_like(surround, line[outer[end] - 1]);
    terms.value[kSharp] = step > 2.5F * surround.tolerance && !fades ? 1 : 0;
    terms.value[kConcave] = is_concave(outer, end, line.cells) ? 1 : 0;
    return terms;
  }

  TACTUS_PORTABLE bool is_concave(const int* outer, int end, int cells) const {
    constexpr int kEnds = 16;  // eight lines to either side
    const int row_ends = 2 * field.grid.cells.height;
    const bool is_row = end < row_ends;
    if (end - kEnds < (is_row ? 0 : row_ends) || end + kEnds >= (is_row ? row_ends : ends())) return false;
    const int before = outer[end - kEnds];
    const int after = outer[end + kEnds];
    // A line that meets the edge at a flat angle finds it less exactly.
    const int slack = 2 + (larger(before, after) - smaller(before, after)) / 8;
    return larger(before, after) < cells && 2 * outer[end] > before + after + slack;
  }

  /// The penumbra is left out with two more cells, as far as the field's size allows, and one cell at the
  /// image's edge for borders that are thinner than that.
  template <class Team>
  TACTUS_PORTABLE void mark_field(const Team& team, Scratch& scratch, const int* outside) const {
    const int width = field.grid.cells.width;
    const int height = field.grid.cells.height;
    const int* of_columns = outside + 2 * height;
    team.each(ends(), [&](int end) {
      scratch.penumbra_ends[end] = line_from(scratch, end).penumbra_end(outside[end]);
    });
    const auto is_in_penumbra = [&](int line, int cell, int cells) {
      const int from_far_end = cells - 1 - cell;
      return (cell >= outside[2 * line] && cell < scratch.penumbra_ends[2 * line]) ||
             (from_far_end >= outside[2 * line + 1] && from_far_end < scratch.penumbra_ends[2 * line + 1]);
    };
    team.each(8 * height, [&](int byte) {
      const int row = byte / 8;
      unsigned bits = 0;
      for (int bit = 0; bit < 8; ++bit) {
        const int column = smaller(byte % 8 * 8 + bit, width - 1);
        const bool is_in_row = column >= outside[2 * row] && column < width - outside[2 * row + 1];
        const bool is_in_column = row >= of_columns[2 * column] && row < height - of_columns[2 * column + 1];
        const bool is_dimmed =
            is_in_penumbra(row, column, width) || is_in_penumbra(height + column, row, height);
        bits |= ((is_in_row || is_in_column) && !is_dimmed ? 1U : 0U) << bit;
      }
      reinterpret_cast<std::uint8_t*>(scratch.rows[0])[byte] = bits;
    });
    for (int times = 1; times <= 2; ++times) {
      team.each(height, [&](int row) {
        const std::uint64_t* wider = scratch.rows[times - 1];
        scratch.rows[times][row] = wider[larger(row - 1, 0)] & wider[smaller(row + 1, height - 1)] &
                                   wider[row] & (wider[row] << 1 | 1) & (wider[row] >> 1 | 1ULL << 63);
      });
    }
    const std::uint64_t inner_columns = (std::uint64_t{1} << (width - 1)) - 2;
    const auto inner = [&](int times, int row) {
      return row > 0 && row < height - 1 ? scratch.rows[times][row] & inner_columns : 0;
    };
    const Sums<2> rows = team.sum(height, [&](int row) {
      return Sums<2>{inner(1, row) != 0 ? 1.0F : 0.0F, inner(2, row) != 0 ? 1.0F : 0.0F};
    });
    const int times = rows.value[1] >= 3 ? 2 : rows.value[0] >= 2 ? 1 : 0;
    team.each(height, [&](int row) { field.rows[row] = inner(times, row); });
  }
};

}  // namespace tactus
