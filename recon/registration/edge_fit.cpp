#include "recon/registration/edge_fit.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/cpu/host_rows.hpp"
#include "recon/registration/features.hpp"
#include "recon/registration/projection.hpp"

namespace tactus::registration {
namespace {

constexpr int kReach = 4;  ///< how many pixels a patch may move
constexpr int kShifts = 2 * kReach + 1;
constexpr int kPaddedShifts = 16;  ///< fill whole vectors

/// A view's edges with a border of zeros, as one plane for each component.
struct PaddedEdges {
  int pitch;
  std::vector<float> planes[Features::kCount];

  PaddedEdges(const std::vector<TargetPixel>& edges, Extent matrix) : pitch(matrix.width + kPaddedShifts) {
    for (int i = 0; i < Features::kCount; ++i) {
      planes[i].resize(pitch * (matrix.height + kShifts));
      for (int y = 0; y < matrix.height; ++y) {
        for (int x = 0; x < matrix.width; ++x)
          planes[i][(y + kReach) * pitch + x + kReach] = edges[y * matrix.width + x].features.value[i];
      }
    }
  }
};

struct PatchSums {
  double product = 0;
  double drr_energy = 0;
  double view_energy = 0;
  double weight = 0;
  double in_place = 0;
  double moved = 0;

  void operator+=(const PatchSums& other) {
    product += other.product;
    drr_energy += other.drr_energy;
    view_energy += other.view_energy;
    weight += other.weight;
    in_place += other.in_place;
    moved += other.moved;
  }
};

struct PatchComparison {
  Extent matrix;
  const std::vector<TargetPixel>& view;
  const PaddedEdges& padded;
  const float* drr;
  float knee;

  template <class Visit>
  TACTUS_PORTABLE void for_each_edge(const Window& patch, const Visit& visit) const {
    for (int y = patch.top; y < patch.top + patch.size.height; ++y) {
      for (int x = patch.left; x < patch.left + patch.size.width; ++x) {
        if (!view[y * matrix.width + x].counts) continue;
        visit(x, y,
              Features::at(drr + y * matrix.width + x, matrix.width, Measure::kEdgeCorrelation)
                  .saturated(knee));
      }
    }
  }

  TACTUS_PORTABLE PatchSums operator()(const Window& patch) const {
    PatchSums sums;
    Features total{};
    int count = 0;
    for_each_edge(patch, [&](int x, int y, const Features& edge) {
      const Features& seen = view[y * matrix.width + x].features;
      const double weight = std::sqrt(edge.energy());
      sums += {weight * (edge.value[0] * seen.value[0] + edge.value[1] * seen.value[1]),
               weight * edge.energy(), weight * seen.energy(), edge.energy()};
      total = {{total.value[0] + edge.value[0], total.value[1] + edge.value[1]}};
      ++count;
    });
    if (sums.weight == 0) return sums;

    // Without its mean, a mere slope of the patch matches nowhere.
    float matches[kShifts][kPaddedShifts]{};
    for_each_edge(patch, [&](int x, int y, const Features& edge) {
      const float across = edge.value[0] - total.value[0] / count;
      const float down = edge.value[1] - total.value[1] / count;
      for (int row = 0; row < kShifts; ++row) {
        const float* first = &padded.planes[0][(y + row) * padded.pitch + x];
        const float* second = &padded.planes[1][(y + row) * padded.pitch + x];
#pragma omp simd
        for (int i = 0; i < kPaddedShifts; ++i) matches[row][i] += across * first[i] + down * second[i];
      }
    });
    sums.in_place = matches[kReach][kReach];
    for (const auto& row : matches)
      sums.moved = std::max<double>(sums.moved, *std::max_element(row, row + kShifts));
    return sums;
  }
};

}  // namespace

EdgeFit measure_edge_fit(Stream& stream, const View& view, ArrayView<const float> drr, const Level& level) {
  constexpr double kPatchesAcross = 7;
  constexpr int kShortestPatch = 8;
  const Extent matrix = view.matrix;
  const std::vector<TargetPixel> edges = features_of(stream, view, Measure::kEdgeCorrelation);
  const PaddedEdges padded(edges, matrix);
  const PatchComparison compare{matrix, edges, padded, drr.checked("a DRR", matrix),
                                drr_knee(level.pixel_mm)};
  const int side = std::max(kShortestPatch, static_cast<int>(level.side / kPatchesAcross));
  const int across = divide_up(matrix.width, side);
  std::vector<PatchSums> patches(across * divide_up(matrix.height, side));
  cpu::for_each_row(stream, patches.size(), kShifts * side * side, [&](int index) {
    const int left = index % across * side;
    const int top = index / across * side;
    patches[index] =
        compare({left, top, {std::min(side, matrix.width - left), std::min(side, matrix.height - top)}});
  });
  PatchSums sums;
  for (const PatchSums& patch : patches) sums += patch;
  const auto share = [](double part, double whole) { return whole > 0 ? part / whole : 0; };
  return {share(sums.product, std::sqrt(sums.drr_energy * sums.view_energy)),
          share(sums.in_place, sums.moved), sums.weight,
          static_cast<int>(std::ranges::count(edges, true, &TargetPixel::counts))};
}

}  // namespace tactus::registration
