#include "recon/tomo/corrections/slope_cells.hpp"

#include <numbers>
#include <numeric>

#include "kernels/cpu/host_rows.hpp"
#include "recon/xray/quantile.hpp"

namespace tactus::tomo {
namespace {

constexpr int kBorder = 2;

/// Returns the magnitude of the second differences within each slice, after a binomial filter. Cupping has
/// slopes like a faint edge's, but far less curvature. It is infinite outside the main material.
std::vector<float> curvature_of(Stream& stream, const BinnedScan& scan, const Volume& volume, float level) {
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
  std::vector<float> curvature(smooth.size(), INFINITY);
  cpu::for_each_row(stream, height * depth, 8 * width, [&](int row) {
    if (row % height < kBorder || row % height >= height - kBorder) return;
    for (int i = kBorder; i < width - kBorder; ++i) {
      const float* at = &smooth[row * width + i];
      if (std::abs(*at - level) > level / 2 || !scan.is_in_field(volume.grid, i, row % height, 0.95))
        continue;
      curvature[row * width + i] =
          std::sqrt(squared(at[-1] - 2 * *at + at[1]) + squared(at[-width] - 2 * *at + at[width]));
    }
  });
  return curvature;
}

}  // namespace

SlopeCells::SlopeCells(Stream& stream, const BinnedScan& scan, const Volume& volume)
    : stream_(stream), volume_(volume), level_(scan.body_level(volume)), is_even_(volume.values.size()) {
  if (!(level_ > 0)) return;
  const int width = volume.grid.size[0];
  const int height = volume.grid.size[1];
  const int depth = volume.grid.size[2];
  const std::vector<float> curvature = curvature_of(stream, scan, volume, level_);
  const std::size_t step = curvature.size() < 200'000 ? 7 : 31;
  std::vector<float> samples;
  for (std::size_t voxel = 0; voxel < curvature.size(); voxel += step) {
    if (std::isfinite(curvature[voxel])) samples.push_back(curvature[voxel]);
  }
  if (samples.empty()) return;
  radius_ = std::sqrt(1.0 * samples.size() * step / depth / std::numbers::pi);
  // Noise alone exceeds this limit in a thousandth of the voxels. The quantile is low, since most may be
  // edges.
  const float limit = std::clamp(6.5F * xray::quantile(samples, 0.15), 0.003F * level_, 0.06F * level_);
  cpu::for_each_row(stream, height * depth, 9 * width, [&](int row) {
    if (row % height < kBorder || row % height >= height - kBorder) return;
    for (int voxel = row * width + kBorder; voxel < (row + 1) * width - kBorder; ++voxel) {
      float most = 0;
      for (int near = 0; near < 9; ++near)
        most = larger(most, curvature[voxel + (near / 3 - 1) * width + near % 3 - 1]);
      is_even_[voxel] = most < limit ? 1 : 0;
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
