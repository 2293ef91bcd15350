// Filtering and backprojection on the CPU. The voxels of a vector lie along k, and so near one column of the
// detector. Loading that stretch and permuting it is several times as fast as gathering their pixels.
#include "kernels/tomo/cpu/simd_views.hpp"

#include "kernels/cpu/simd.hpp"

namespace tactus::cpu {
namespace {

constexpr int kGroupRows = 2 * kLanes;

/// A row in each lane of the real and of the imaginary parts.
struct VectorLine {
  using Value = Vector;
  Vector* values;

  TACTUS_PORTABLE Vector& operator[](int index) const { return values[index]; }

  template <class Body>
  TACTUS_PORTABLE void for_each(int count, const Body& body) const {
    for (int index = 0; index < count; ++index) body(index);
  }
};

/// The row's lane of the line has to be zero.
void fill_lane(const WeightedRow row, int first_index, float* lane, float* spare) {
  if (row.lit.empty()) return;
#pragma omp simd
  for (int column = row.lit.begin; column < row.lit.end; ++column) spare[column] = row.inside(column);
  for (int column = row.lit.begin - row.padding; column < row.lit.end + row.padding; ++column)
    lane[(first_index + column) * kGroupRows] = row.lit.contains(column) ? spare[column] : row(column);
}

void filter_group(const ColumnStack& stack, const ViewRows& rows, const LineFilter& filter, int view,
                  int layer, int first, float* scratch) {
  const StackShape& shape = stack.shape;
  const int values = filter.length() * kGroupRows;
  __builtin_memset(scratch, 0, values * sizeof(float));
  Range lit[kGroupRows]{};
  for (int lane = 0; lane < kGroupRows; ++lane) {
    const int y = first + lane - 1;
    const int nearest = clamped(y, 0, shape.size.height - 1);
    if (y > shape.size.height || (y != nearest && !shape.extrapolates)) continue;
    lit[lane] = rows.lit[nearest];
    fill_lane(rows.row(view, nearest), -shape.column_at(0, filter), scratch + lane, scratch + values);
  }
  filter.apply(VectorLine{reinterpret_cast<Vector*>(scratch)});
  for (int x = 0; x < shape.size.width; ++x) {
    const float* filtered = scratch + (x + shape.margin(filter)) * kGroupRows;
    float* column = stack.layer(layer) + (x + 1) * stack.pitch() + first;
#pragma omp simd
    for (int lane = 0; lane < kGroupRows; ++lane)
      column[lane] = shape.keeps(lit[lane], x + shape.first_column) ? filtered[lane] : 0;
  }
}

TACTUS_PORTABLE Floats lane_numbers() {
  Floats numbers{};
  unroll<kLanes>([&](auto lane) TACTUS_INLINE_LAMBDA { numbers[int{lane}] = lane; });
  return numbers;
}

TACTUS_PORTABLE Floats between(const Floats& values, float least, float most) {
  return smaller(larger(values, Floats{} + least), Floats{} + most);
}

/// Coordinates in a framed view that rise or fall from lane to lane.
struct Places {
  Ints whole;
  Floats fraction;

  TACTUS_PORTABLE Places(const Floats& unframed, int size) {
    const Floats framed = between(unframed + 1, 0, size + 1);
    whole = __builtin_convertvector(framed, Ints);
    fraction = framed - __builtin_convertvector(whole, Floats);
  }

  TACTUS_PORTABLE int first() const { return smaller(whole[0], whole[kLanes - 1]); }
  /// The count includes the neighbour of the last row.
  TACTUS_PORTABLE int count() const { return larger(whole[0], whole[kLanes - 1]) - first() + 2; }
};

/// Interpolates in a stretch of so many vectors from row `first`. pick(row, lanes) permutes one of them.
template <class Pick>
TACTUS_PORTABLE Floats interpolate(const Places& rows, int first, int vectors, const Pick& pick) {
  Ints lanes = rows.whole - first;
  Floats above = pick(first, lanes);
  Floats below = pick(first, lanes + 1);
  for (int vector = 1; vector < vectors; ++vector) {
    lanes -= kLanes;
    above = lanes >= 0 ? pick(first + vector * kLanes, lanes) : above;
    below = lanes >= -1 ? pick(first + vector * kLanes, lanes + 1) : below;
  }
  return above + rows.fraction * (below - above);
}

/// Adds one view to a brick, which it holds as [j][i][k].
class BrickView {
 public:
  TACTUS_PORTABLE BrickView(const ColumnStack& stack, const Backprojection& pass, int view, int k, int depth)
      : view_(pass.views[view]),
        window_(pass.window),
        size_(stack.shape.size),
        pitch_(stack.pitch()),
        layer_(stack.layer(view_.layer)),
        k_(k),
        depth_(depth) {
    constexpr float kUnseenPixels = 1e-3F;
    is_upright_ =
        (fabsf(view_.column.slope.z) + fabsf(view_.depth.slope.z) * (size_.width + size_.height)) * depth <
        kUnseenPixels;
  }

  TACTUS_PORTABLE void add_column(int i, int j, float* sums) const {
    const Vec3<float> first{view_.column.at(i, j, k_), view_.row.at(i, j, k_), view_.depth.at(i, j, k_)};
    const float rows_spanned = fabsf(view_.row.slope.z) * (kLanes - 1);
    if (is_upright_ && first.z > Projection::kLeastDepth &&
        rows_spanned < first.z * (kMostVectors - 1) * kLanes) {
      add_upright(i, j, first, sums);
    } else {
      add_slanted(i, j, first, sums);
    }
  }

 private:
  static constexpr int kMostVectors = ColumnStack::kMostVectorsRead;

  /// The column of voxels stays between two columns of the detector, and at one depth.
  TACTUS_PORTABLE void add_upright(int i, int j, const Vec3<float>& first, float* sums) const {
    const float nearness = 1 / first.z;
    const float x = clamped(first.x * nearness + 1, 0.0F, size_.width + 1.0F);
    const float* left = layer_ + static_cast<int>(x) * pitch_;
    const float right_weight = (x - static_cast<int>(x)) * nearness * nearness;
    const float left_weight = nearness * nearness - right_weight;
    const float row_step = view_.row.slope.z * nearness;
    const int vectors = static_cast<int>(fabsf(row_step) * (kLanes - 1) + 2) / kLanes + 1;
    const auto pick = [&](int row, const Ints& lanes) TACTUS_INLINE_LAMBDA {
      return permute(load(left + row) * left_weight + load(left + pitch_ + row) * right_weight, lanes);
    };
    for (int step = 0; step < depth_; step += kLanes) {
      const Floats steps = lane_numbers() + static_cast<float>(step);
      const Places rows(steps * row_step + first.y * nearness, size_.height);
      add(i, j, steps, interpolate(rows, rows.first(), vectors, pick), sums + step);
    }
  }

  TACTUS_PORTABLE void add_slanted(int i, int j, const Vec3<float>& first, float* sums) const {
    for (int step = 0; step < depth_; step += kLanes) {
      const Floats steps = lane_numbers() + static_cast<float>(step);
      const Floats depth = steps * view_.depth.slope.z + first.z;
      const Floats nearness = depth > Projection::kLeastDepth ? 1 / depth : Floats{};
      const Places columns((steps * view_.column.slope.z + first.x) * nearness, size_.width);
      const Places rows((steps * view_.row.slope.z + first.y) * nearness, size_.height);
      const bool is_compact = columns.count() * divide_up(rows.count(), kLanes) <= kMostVectors &&
                              nearness[0] > 0 && nearness[kLanes - 1] > 0;
      add(i, j, steps, (is_compact ? permuted(columns, rows) : gathered(columns, rows)) * nearness * nearness,
          sums + step);
    }
  }

  TACTUS_PORTABLE Floats permuted(const Places& columns, const Places& rows) const {
    const int first_row = rows.first();
    const int vectors = divide_up(rows.count(), kLanes);
    Floats sum{};
    for (int x = columns.first(), end = x + columns.count(); x < end; ++x) {
      const Floats weights = columns.whole == x       ? 1 - columns.fraction
                             : columns.whole == x - 1 ? columns.fraction
                                                      : Floats{};
      sum += weights *
             interpolate(rows, first_row, vectors, [&](int row, const Ints& lanes) TACTUS_INLINE_LAMBDA {
               return permute(load(layer_ + x * pitch_ + row), lanes);
             });
    }
    return sum;
  }

  TACTUS_PORTABLE Floats gathered(const Places& columns, const Places& rows) const {
    const Ints pixels = columns.whole * pitch_ + rows.whole;
    const auto column_at = [&](const float* origin) TACTUS_INLINE_LAMBDA {
      Floats above{};
      Floats below{};
      for (int lane = 0; lane < kLanes; ++lane) {
        above[lane] = origin[pixels[lane]];
        below[lane] = origin[pixels[lane] + 1];
      }
      return above + rows.fraction * (below - above);
    };
    const Floats left = column_at(layer_);
    return left + columns.fraction * (column_at(layer_ + pitch_) - left);
  }

  TACTUS_PORTABLE void add(int i, int j, const Floats& steps, Floats values, float* sums) const {
    if (window_.is_used) {
      const Floats heights = steps * window_.height_mm.slope.z + window_.height_mm.at(i, j, k_);
      const Floats distances = between(heights, window_.lowest_mm, window_.highest_mm) - view_.height_mm;
      values *= between((window_.reach_mm - larger(distances, -distances)) * window_.fading_per_mm, 0, 1);
    }
    store(sums, load(sums) + values);
  }

  const Projection view_;
  const TurnWindow window_;
  const Extent size_;
  const int pitch_;
  const float* const layer_;
  const int k_;
  const int depth_;
  bool is_upright_;
};

void add_to_brick(const ColumnStack& stack, const Backprojection& pass, Vec3<int> corner) {
  const Slab& slab = pass.slab;
  const Vec3<int> size{smaller(kBrick.x, slab.plane.width - corner.x),
                       smaller(kBrick.y, slab.plane.height - corner.y),
                       smaller(kBrick.z, slab.slices.end - corner.z)};
  alignas(64) float sums[kBrick.y][kBrick.x][kBrick.z]{};
  for (int index = 0; index < pass.count; ++index) {
    if (!pass.window.reaches(pass.views[index], corner.x, corner.y, corner.z, size)) continue;
    const BrickView view(stack, pass, index, corner.z, size.z);
    for (int j = 0; j < size.y; ++j) {
      for (int i = 0; i < size.x; ++i) view.add_column(corner.x + i, corner.y + j, sums[j][i]);
    }
  }
  for (int j = 0; j < size.y; ++j) {
    for (int k = 0; k < size.z; ++k) {
      float* row = &slab.at(corner.x, corner.y + j, corner.z + k);
      for (int i = 0; i < size.x; ++i) row[i] += sums[j][i][k];
    }
  }
}

}  // namespace

template <>
SimdViews simd_views<InstructionSet::TACTUS_INSTRUCTION_SET>() {
  return {kGroupRows, filter_group, add_to_brick};
}

}  // namespace tactus::cpu
