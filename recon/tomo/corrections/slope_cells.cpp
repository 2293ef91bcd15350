#include "recon/tomo/corrections/slope_cells.hpp"

#include <numbers>
#include <numeric>

#include "kernels/cpu/host_rows.hpp"
#include "recon/xray/quantile.hpp"

namespace tactus::tomo {
namespace {

constexpr int kBorder = 2;

std::vector<float> binomial_mean(Stream& stream, const Volume& volume) {
  const int width = volume.grid.size[0];
  const int height = volume.grid.size[1];
  const int depth = volume.grid.size[2];
  std::vector<float> smooth(volume.values.size());
  cpu::for_each_row(stream, height * depth, 27 * width, [&](int row) {
    if (row % height == 0 || row % height == height - 1) return;
    for (int near = 0; near < 9; ++near) {
      const int k = std::clamp(row / height + near / 3 - 1, 0, depth - 1);
      const float* values = &volume.values[(k * height + row % height + near % 3 - 1) * width];
      const float weight = (near / 3 == 1 ? 2.0F : 1.0F) * (near % 3 == 1 ? 2.0F : 1.0F) / 64;
      for (int i = 1; i + 1 < width; ++i)
        smooth[row * width + i] += weight * (values[i - 1] + 2 * values[i] + values[i + 1]);
    }
  });
  return smooth;
}

/// Returns the value that a measure exceeds at an edge. Noise alone does so in a thousandth of the voxels.
float edge_limit(const std::vector<float>& measure) {
  const std::size_t step = measure.size() < 70'000 ? 1 : measure.size() < 400'000 ? 7 : 31;
  std::vector<float> samples{0};
  for (std::size_t voxel = 0; voxel < measure.size(); voxel += step) {
    if (std::isfinite(measure[voxel])) samples.push_back(measure[voxel]);
  }
  return 6.5F * xray::quantile(std::move(samples), 0.15);  // The quantile is low, since most may be edges.
}

enum class VoxelKind : std::uint8_t { kOther, kEdge, kEven };

/// Tells the main material's edges from its even parts. The slope shows a faint edge best, and the curvature
/// still shows one in heavy cupping.
std::vector<VoxelKind> voxel_kinds(Stream& stream, const BinnedScan& scan, const Volume& volume,
                                   float level) {
  const int width = volume.grid.size[0];
  const int height = volume.grid.size[1];
  const int rows = height * volume.grid.size[2];
  const std::vector<float> smooth = binomial_mean(stream, volume);
  std::vector<float> slope(smooth.size(), INFINITY);
  std::vector<float> curvature(smooth.size(), INFINITY);
  cpu::for_each_row(stream, rows, 8 * width, [&](int row) {
    if (row % height < kBorder || row % height >= height - kBorder) return;
    for (int i = kBorder; i < width - kBorder; ++i) {
      const float* at = &smooth[row * width + i];
      if (std::abs(*at - level) > level / 2 || !scan.is_in_field(volume.grid, i, row % height, 0.95))
        continue;
      slope[row * width + i] = std::sqrt(squared(at[1] - at[-1]) + squared(at[width] - at[-width])) / 2;
      curvature[row * width + i] =
          std::sqrt(squared(at[-1] - 2 * *at + at[1]) + squared(at[-width] - 2 * *at + at[width]));
    }
  });
  const float most_slope = std::max(edge_limit(slope), 0.005F * level);
  const float most_curvature = std::clamp(edge_limit(curvature), 0.003F * level, 0.06F * level);
  std::vector<VoxelKind> kinds(smooth.size(), VoxelKind::kOther);
  cpu::for_each_row(stream, rows, width, [&](int row) {
    for (int voxel = row * width; voxel < (row + 1) * width; ++voxel) {
      if (std::isinf(slope[voxel])) continue;
      const bool is_even = slope[voxel] < most_slope && curvature[voxel] < most_curvature;
      kinds[voxel] = is_even ? VoxelKind::kEven : VoxelKind::kEdge;
    }
  });
  return kinds;
}

Volume mean_slice(Stream& stream, const Volume& volume) {
  const int width = volume.grid.size[0];
  const int height = volume.grid.size[1];
  const int depth = volume.grid.size[2];
  Volume mean{volume.grid, std::vector<float>(width * height)};
  mean.grid.size[2] = 1;
  cpu::for_each_row(stream, height, width * depth, [&](int j) {
    for (int k = 0; k < depth; ++k) {
      for (int i = 0; i < width; ++i)
        mean.values[j * width + i] += volume.values[(k * height + j) * width + i] / depth;
    }
  });
  return mean;
}

}  // namespace

SlopeCells::SlopeCells(Stream& stream, const BinnedScan& scan, const Volume& volume)
    : stream_(stream), volume_(volume), level_(scan.body_level(volume)), is_even_(volume.values.size()) {
  if (!(level_ > 0)) return;
  const int width = volume.grid.size[0];
  const int height = volume.grid.size[1];
  const int depth = volume.grid.size[2];
  const std::vector<VoxelKind> own = voxel_kinds(stream, scan, volume, level_);
  // A faint edge that runs through all slices, like that of the fat, stands out of the noise in their mean.
  const std::vector<VoxelKind> common = voxel_kinds(stream, scan, mean_slice(stream, volume), level_);
  const double body_voxels = std::ssize(own) - std::ranges::count(own, VoxelKind::kOther);
  radius_ = std::sqrt(body_voxels / depth / std::numbers::pi);
  cpu::for_each_row(stream, height * depth, 9 * width, [&](int row) {
    if (row % height < kBorder || row % height >= height - kBorder) return;
    for (int voxel = row * width + kBorder; voxel < (row + 1) * width - kBorder; ++voxel) {
      bool is_even = true;
      for (int near = 0; near < 9 && is_even; ++near) {
        const int other = voxel + (near / 3 - 1) * width + near % 3 - 1;
        is_even = own[other] == VoxelKind::kEven &&
                  common[other - row / height * height * width] != VoxelKind::kEdge;
      }
      is_even_[voxel] = is_even ? 1 : 0;
    }
  });

  constexpr double kCellsInRadius = 6;
  constexpr double kLeastShare = 0.06;
  side_ = std::max(3, static_cast<int>(radius_ / kCellsInRadius));
  cells_ = {divide_up(width, side_), divide_up(height, side_)};
  counts_.resize(cells_.area());
  cpu::for_each_row(stream, cells_.height, side_ * width * depth, [&](int cell_row) {
    for (int k = 0; k < depth; ++k) {
      for (int j = cell_row * side_; j < std::min((cell_row + 1) * side_, height); ++j) {
        for (int i = 0; i < width; ++i)
          counts_[cell_row * cells_.width + i / side_] += is_even_[(k * height + j) * width + i];
      }
    }
  });
  for (int& count : counts_) {
    const double share = 1.0 * count / (side_ * side_ * depth);
    share < kLeastShare ? void(count = 0) : void(weights_.insert(weights_.end(), 2, share));
  }
}

std::vector<double> SlopeCells::slopes(const Volume& volume) const {
  const int width = volume.grid.size[0];
  const int height = volume.grid.size[1];
  const int depth = volume.grid.size[2];
  std::vector<std::array<double, 2>> sums(cells_.area());
  cpu::for_each_row(stream_, cells_.height, side_ * width * depth, [&](int cell_row) {
    for (int k = 0; k < depth; ++k) {
      for (int j = cell_row * side_; j < std::min((cell_row + 1) * side_, height); ++j) {
        for (int i = 0, voxel = (k * height + j) * width; i < width; ++i, ++voxel) {
          if (is_even_[voxel] == 0) continue;
          std::array<double, 2>& sum = sums[cell_row * cells_.width + i / side_];
          sum[0] += (volume.values[voxel + 1] - volume.values[voxel - 1]) / 2;
          sum[1] += (volume.values[voxel + width] - volume.values[voxel - width]) / 2;
        }
      }
    }
  });
  std::vector<double> means;
  for (int cell = 0; cell < cells_.area(); ++cell) {
    if (counts_[cell] == 0) continue;
    for (const double sum : sums[cell]) means.push_back(sum / counts_[cell] * radius_ / level_);
  }
  return means;
}

double SlopeCells::gain(const Volume& other) const {
  const int width = volume_.grid.size[0];
  const int rows = volume_.grid.size[1] * volume_.grid.size[2];
  std::vector<double> products(rows);
  std::vector<double> squares(rows);
  cpu::for_each_row(stream_, rows, 4 * width, [&](int row) {
    for (int voxel = row * width; voxel < (row + 1) * width; ++voxel) {
      if (is_even_[voxel] == 0) continue;
      const auto detail = [&](const Volume& volume) {
        const float* at = &volume.values[voxel];
        return at[-1] + at[1] + at[-width] + at[width] - 4.0 * *at;
      };
      products[row] += detail(volume_) * detail(other);
      squares[row] += detail(volume_) * detail(volume_);
    }
  });
  const double total = std::reduce(squares.begin(), squares.end());
  return total > 0 ? std::reduce(products.begin(), products.end()) / total : 1;
}

}  // namespace tactus::tomo
