#include "tools/simulate/simulated_spin.hpp"

#include <algorithm>

#include "kernels/math/transform.hpp"
#include "recon/xray/calibrator.hpp"

namespace tactus::tools {
namespace {

constexpr double kWaterPerMm = 0.02;
constexpr double kFieldMm = 250;

/// Solves p + share · p² / (1 + p / 10) = integral for p.
double hardened(double integral, double share) {
  const double square = share + 0.1;
  const double linear = 1 - 0.1 * integral;
  return (std::sqrt(linear * linear + 4 * square * integral) - linear) / (2 * square);
}

}  // namespace

SimulatedSpin::SimulatedSpin(const SpinShape& shape)
    : phantom{{1.8 * kWaterPerMm, {}, {90, 90, 55}},
              {-0.8 * kWaterPerMm, {}, {82, 82, 47}},
              {0.5 * kWaterPerMm, {0, 0, 15}, {30, 30, 20}}} {
  constexpr float kFlatCounts = 60'000;
  const double pixel_mm = (shape.is_parallel ? 1 : 1.5) * kFieldMm / shape.matrix.width;
  for (int view = 0; view < shape.views; ++view)
    problem.geometry.views.push_back(
        tomo::view_on_circle((shape.is_parallel ? 180.0 : 200.0) * view / shape.views, 800, pixel_mm));
  problem.geometry.is_parallel = shape.is_parallel;
  problem.calibration = xray::uncalibrated(shape.matrix, kFlatCounts);
  problem.calibration.flats = 1;
  if (shape.has_metal) phantom.push_back({30 * kWaterPerMm, {0, 0, -25}, {4, 4, 15}});
  transmission =
      transmission_through(phantom, problem.geometry.views.front(), shape.is_parallel, shape.matrix);
  for (float& share : transmission) {
    if (shape.hardening > 0) share = std::exp(-hardened(-std::log(share), shape.hardening));
    share += shape.uniform_scatter * (1 - share);
  }

  std::vector<std::uint16_t> counts(transmission.size());
  std::ranges::transform(transmission, counts.begin(),
                         [](float share) { return std::lround(kFlatCounts * share); });
  for (int view = 0; view < shape.views; ++view)
    problem.counts.push_back(tomo::share_counts(counts, shape.matrix));

  // The volume is as high as the detector sees, so that every voxel takes part.
  const double height_mm = kFieldMm * shape.matrix.height / shape.matrix.width;
  options.size = shape.size;
  options.voxel_mm = {kFieldMm / shape.size[0], kFieldMm / shape.size[1], height_mm / shape.size[2]};
  options.corrections = {.reduces_metal = shape.has_metal,
                         .finds_hardening = shape.hardening > 0,
                         .finds_scatter = shape.uniform_scatter > 0};
}

double SimulatedSpin::error(const VoxelGrid& grid, const float* voxels) const {
  constexpr std::size_t kSampleStep = 1009;
  constexpr double kEdgeMm = 6;
  const auto [width, height, depth] = grid.size;
  double squares = 0;
  int count = 0;
  for (std::size_t voxel = 0; voxel < grid.voxels(); voxel += kSampleStep) {
    const std::size_t row = voxel / width;
    const std::size_t slice = row / height;
    const Millimetres at =
        move_point(placement(grid), {1.0 * (voxel % width), 1.0 * (row % height), 1.0 * slice});
    const double truth = attenuation_at(phantom, at);
    const auto is_level = [&](const Millimetres& step) {
      return attenuation_at(phantom, at + step) == truth && attenuation_at(phantom, at - step) == truth;
    };
    if (truth == 0 || !is_level({kEdgeMm, 0, 0}) || !is_level({0, kEdgeMm, 0}) || !is_level({0, 0, kEdgeMm}))
      continue;
    squares += (voxels[voxel] - truth) * (voxels[voxel] - truth);
    ++count;
  }
  return std::sqrt(squares / count) / kWaterPerMm;
}

}  // namespace tactus::tools
