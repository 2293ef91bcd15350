#include "recon/tomo/corrections/metal_prior.hpp"

#include <numeric>

#include "recon/tomo/ray_cones.hpp"

namespace tactus::tomo {
namespace {

/// Makes air and soft tissue even, which takes out the streaks that are left, and keeps lung and bone. Both
/// values are in units of the body's level.
float prior_value(float value) {
  constexpr std::array<std::array<float, 2>, 6> kCurve{
      {{0.1F, 0}, {0.2F, 0.2F}, {0.5F, 0.5F}, {0.7F, 1}, {1.2F, 1}, {1.4F, 1.4F}}};
  constexpr float kDensestTissue = 7;
  if (value <= kCurve.front()[0]) return 0;
  for (std::size_t knot = 1; knot < kCurve.size(); ++knot) {
    const auto [from, low] = kCurve[knot - 1];
    const auto [to, high] = kCurve[knot];
    if (value < to) return low + (high - low) * (value - from) / (to - from);
  }
  return smaller(value, kDensestTissue);
}

class PriorSearch {
 public:
  PriorSearch(Stream& stream, const BinnedScan& scan, std::shared_ptr<MetalModel> model,
              const VoxelGrid& grid)
      : stream_(stream),
        scan_(scan),
        model_(std::move(model)),
        grid_(grid),
        plane_{grid.size[0], grid.size[1]} {
    const Millimetres corner = move_point(inverse(placement(grid)), model_->mask.grid.origin);
    mask_corner_ = {static_cast<int>(std::lround(corner.x)), static_cast<int>(std::lround(corner.y)),
                    static_cast<int>(std::lround(corner.z))};
  }

  /// Interpolation alone wipes out the bone and teeth next to metal, while the plain volume may have streaks
  /// that pass for bone. So both serve as a start, and each slice takes the one that leaves it more even.
  bool run(Volume plain) {
    constexpr double kToleratedGrowth = 1.02;
    Volume best = reconstruct();
    const float level = scan_.body_level(best);
    if (!(level > 0)) return true;
    model_->prior_per_mm = level;
    take_prior(best, false);
    best = reconstruct();
    const std::vector<double> plain_streaks = streaks(plain);
    take_prior(plain, true);
    plain = {};

    Volume other = reconstruct();
    const std::vector<double> best_streaks = streaks(best);
    const std::vector<double> other_streaks = streaks(other);
    cpu::for_each_row(stream_, grid_.size[2], plane_.area(), [&](int k) {
      if (other_streaks[k] < best_streaks[k])
        std::copy_n(&other.values[k * plane_.area()], plane_.area(), &best.values[k * plane_.area()]);
    });
    other = {};
    take_prior(best, false);
    best = reconstruct();
    take_prior(best, false);

    const std::vector<double> last_streaks = streaks(best);
    const Range slices =
        Range{mask_corner_.z + 1, mask_corner_.z + model_->mask.grid.size[2] - 1}.within({0, grid_.size[2]});
    const auto total = [&](const std::vector<double>& of_slices) {
      return std::reduce(of_slices.begin() + slices.begin, of_slices.begin() + slices.end);
    };
    return total(last_streaks) < kToleratedGrowth * total(plain_streaks);
  }

 private:
  Volume reconstruct() const { return scan_.reconstruct(stream_, grid_, {{.metal = model_}}); }

  bool is_metal(int i, int j, int k) const {
    const Vec3<int> at = Vec3<int>{i, j, k} - mask_corner_;
    const std::array<int, 3>& size = model_->mask.grid.size;
    return Range{0, size[0]}.contains(at.x) && Range{0, size[1]}.contains(at.y) &&
           Range{0, size[2]}.contains(at.z) && model_->mask.row(at.y, at.z)[at.x] != 0;
  }

  /// Whether the voxel has all its neighbours, and lies in the circle that fills the grid.
  bool is_known(int i, int j) const {
    return i > 0 && j > 0 && i + 1 < plane_.width && j + 1 < plane_.height &&
           squared(2.0F * i + 1 - plane_.width) + squared(2.0F * j + 1 - plane_.height) < plane_.area();
  }

  float mean_around(const float* voxel) const {
    float sum = 0;
    for (const float* row : {voxel - plane_.width, voxel, voxel + plane_.width})
      sum += row[-1] + row[0] + row[1];
    return sum / 9;
  }

  void take_prior(const Volume& volume, bool has_metal) {
    constexpr float kStreakShare = 0.35F;
    constexpr float kInPlaceOfMetal = 1.5F;
    const float level = model_->prior_per_mm;
    model_->prior = framed_volume(stream_, grid_, [&](int i, int j, int k) -> DensityVolume::Voxel {
      if (!is_known(i, j)) return 0;
      const float* voxel = &volume.values[k * plane_.area() + j * plane_.width + i];
      float value = prior_value(*voxel / level);
      if (has_metal && std::abs(mean_around(voxel) / level - 1) < kStreakShare) value = 1;
      if (has_metal && is_metal(i, j, k)) value = kInPlaceOfMetal;
      return static_cast<DensityVolume::Voxel>(DensityVolume::kWater * value);
    });
  }

  /// Returns for each slice how far its voxels are from air and from the body's level. That is capped, so
  /// that bone counts the same with and without streaks.
  std::vector<double> streaks(const Volume& volume) const {
    constexpr float kCap = 0.3F;
    std::vector<double> sums(grid_.size[2]);
    cpu::for_each_row(stream_, grid_.size[2], plane_.area(), [&](int k) {
      for (int j = 0; j < plane_.height; ++j) {
        for (int i = 0; i < plane_.width; ++i) {
          if (!scan_.is_in_field(grid_, i, j) || is_metal(i, j, k)) continue;
          const float value = volume.values[k * plane_.area() + j * plane_.width + i] / model_->prior_per_mm;
          sums[k] += std::min({std::abs(value), std::abs(value - 1), kCap});
        }
      }
    });
    return sums;
  }

  Stream& stream_;
  const BinnedScan& scan_;
  std::shared_ptr<MetalModel> model_;
  VoxelGrid grid_;
  Extent plane_;
  Vec3<int> mask_corner_{};  ///< is the voxel of the grid at which the mask's frame begins
};

}  // namespace

bool find_prior(Stream& stream, const BinnedScan& scan, const std::shared_ptr<MetalModel>& model,
                Volume plain) {
  PriorSearch search(stream, scan, model, plain.grid);
  return search.run(std::move(plain));
}

}  // namespace tactus::tomo
