#include "recon/tomo/features.hpp"

#include <algorithm>

#include "kernels/yielding_map.hpp"
#include "recon/xray/quantile.hpp"

namespace tactus::tomo {
namespace {

constexpr int kWidestSpacing = 4;
constexpr int kHalo = 2 * (2 * kWidestSpacing - 1);
constexpr int kBlocks = 4;
constexpr Vec3<int> kAxes[] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};

class Contrast {
 public:
  Contrast(const ReconstructionPlan& plan, const std::vector<float>& values) : plan_(plan), values_(values) {}

  /// Returns the noise's spread, by the median. Without noise, a trace of the highest peak stands in.
  float spread() const {
    std::vector<float> sizes;
    const std::size_t step = values_.size() > 1'000'000 ? 251 : 1;
    for (std::size_t voxel = 0; voxel < values_.size(); voxel += step) {
      if (values_[voxel] != 0) sizes.push_back(std::abs(values_[voxel]));
    }
    return sizes.empty() ? INFINITY
                         : std::max(1.4826F * xray::quantile(sizes, 0.5), 1e-3F * std::ranges::max(sizes));
  }

  bool is_spot(const Vec3<int>& voxel) const {
    const float peak = at(voxel);
    for (int index = 0; index < 27; ++index) {
      const Vec3<int> step{index % 3 - 1, index / 3 % 3 - 1, index / 9 - 1};
      if (at(voxel + step) > peak) return false;
      const bool leaves_slice = plan_.depth_axis && dot(step, kAxes[*plan_.depth_axis]) != 0;
      const Vec3<int> beside = voxel + step * kWidestSpacing;
      if (step != Vec3<int>{} && !leaves_slice && beside == nearest_to(beside) && at(beside) > peak / 2)
        return false;
    }
    return true;
  }

 private:
  Vec3<int> nearest_to(const Vec3<int>& voxel) const {
    const auto [width, height, depth] = plan_.grid.size;
    return {std::clamp(voxel.x, 0, width - 1), std::clamp(voxel.y, 0, height - 1),
            std::clamp(voxel.z, 0, depth - 1)};
  }

  float at(const Vec3<int>& voxel) const {
    const auto [i, j, k] = nearest_to(voxel);
    return values_[(k * plan_.grid.size[1] + j) * plan_.grid.size[0] + i];
  }

  const ReconstructionPlan& plan_;
  const std::vector<float>& values_;
};

/// Where a view's edge passes through a tomosynthesis, it leaves bright marks.
bool is_clear_of_edges(const ReconstructionPlan& plan, const Vec3<int>& voxel) {
  constexpr int kMargin = 2 * kWidestSpacing;
  const auto sees = [&](const Projection& view, const Vec3<int>& at) {
    const float depth = view.depth.at(at.x, at.y, at.z);
    const float column = view.column.at(at.x, at.y, at.z) / depth;
    const float row = view.row.at(at.x, at.y, at.z) / depth;
    if (!(depth > 0 && row > -1 && row < std::ssize(plan.lit))) return false;
    const Range lit = plan.lit[static_cast<int>(row)];
    return column >= lit.begin && column < lit.end;
  };
  for (int axis = 0; axis < 3; ++axis) {
    const Vec3<int> reach = kAxes[axis] * (axis == plan.depth_axis ? 0 : kMargin);
    for (const Projection& view : plan.projections) {
      if (!sees(view, voxel - reach) || !sees(view, voxel + reach)) return false;
    }
  }
  return true;
}

/// In tomosynthesis, each view also leaves a faint copy of a spot in the other slices, within the arc's cone.
bool is_echo(const ReconstructionPlan& plan, const Spot& faint, const Spot& strong) {
  Millimetres apart = faint.position - strong.position;
  double reach_mm = kWidestSpacing * std::ranges::min({length(plan.grid.steps[0]), length(plan.grid.steps[1]),
                                                       length(plan.grid.steps[2])});
  if (plan.depth_axis) {
    const Vec3<double> axis = unit(plan.grid.steps[*plan.depth_axis]);
    const double depth_mm = dot(apart, axis);
    apart = apart - axis * depth_mm;
    if (faint.contrast < strong.contrast / 2) reach_mm += std::abs(depth_mm) / 2;
  }
  return length(apart) <= reach_mm;
}

}  // namespace

std::size_t feature_device_bytes(const ReconstructionPlan& plan, int slices) {
  return kBlocks * sizeof(float) * plan.plane().area() * std::min(slices + 2 * kHalo, plan.grid.size[2]);
}

void take_features(Stream& stream, const ReconstructionPlan& plan, Range slices, Result& result) {
  const Range block = slices.widened(kHalo, plan.grid.size[2]);
  const Vec3<int> size{plan.grid.size[0], plan.grid.size[1], block.size()};
  const Extent rows{size.x, size.y * size.z};
  const std::size_t area = plan.plane().area();
  const JobBuffer<float> memory(stream, kBlocks * area * size.z);
  const auto part = [&](int index) { return memory.data() + index * area * size.z; };
  // The last pass lands in `output`.
  const auto smooth = [&](const float* input, float* output, std::initializer_list<int> spacings) {
    int passes = static_cast<int>(spacings.size()) * (plan.depth_axis ? 2 : 3);
    for (const int spacing : spacings) {
      for (int axis = 0; axis < 3; ++axis) {
        if (axis == plan.depth_axis) continue;
        float* to = --passes % 2 == 0 ? output : part(3);
        yielding_map(stream, rows, SmoothAlongAxis{{size, kAxes[axis]}, spacing, input, to});
        input = to;
      }
    }
  };
  stream.copy_in_gaps(part(0), &result.volume.values[block.begin * area], sizeof(float) * area * size.z);
  smooth(part(0), part(1), {1});
  smooth(part(1), part(2), {2, kWidestSpacing});
  const auto per_mm = [&](int axis) {
    return axis == plan.depth_axis ? 0 : 1 / length(plan.grid.steps[axis]);
  };
  yielding_map(stream, rows,
               TakeFeatures{size, to_floats(Vec3<double>{per_mm(0), per_mm(1), per_mm(2)}), part(1), part(2),
                            part(0)});
  for (const auto& [from, to] :
       {std::pair{part(2), result.contrast.data()}, {part(0), result.gradient.data()}})
    stream.copy_in_gaps(to + slices.begin * area, from + (slices.begin - block.begin) * area,
                        sizeof(float) * area * slices.size());
}

std::vector<Spot> find_spots(const ReconstructionPlan& plan, const std::vector<float>& contrast) {
  constexpr float kLeastScore = 5;
  const Contrast field(plan, contrast);
  const float spread = field.spread();
  const Extent plane = plan.plane();
  std::vector<Spot> peaks;
  for (int index = 0; index < std::ssize(contrast); ++index) {
    if (!(contrast[index] > kLeastScore * spread)) continue;
    const int i = index % plane.width;
    const int j = index / plane.width % plane.height;
    const int k = index / plane.area();
    if (field.is_spot({i, j, k}) && (!plan.depth_axis || is_clear_of_edges(plan, {i, j, k})))
      peaks.push_back({{i, j, k},
                       move_point(placement(plan.grid), {1.0 * i, 1.0 * j, 1.0 * k}),
                       contrast[index],
                       contrast[index] / spread});
  }
  std::ranges::stable_sort(peaks, std::greater(), &Spot::score);
  std::vector<Spot> spots;
  for (const Spot& peak : peaks) {
    if (std::ssize(spots) == plan.options.most_spots) break;
    if (std::ranges::none_of(spots, [&](const Spot& spot) { return is_echo(plan, peak, spot); }))
      spots.push_back(peak);
  }
  return spots;
}

}  // namespace tactus::tomo
