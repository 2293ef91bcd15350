// Cases for the corrections of tomography. Their views are stored with the rows down the detector's columns.
#include <algorithm>

#include "kernels/tomo/correction_kernels.hpp"
#include "kernels/yielding_map.hpp"
#include "recon/tomo/corrections/view_corrector.hpp"
#include "tools/jobs/tomo/reconstruction.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/reference.hpp"
#include "tools/simulate/simulated_spin.hpp"

namespace tactus::tools {
namespace {

constexpr Extent kRowMatrix{192, 48};
constexpr int kCorrectedViews = 2;

struct RandomIntegrals : Mirrored<float> {
  explicit RandomIntegrals(Stream& stream)
      : Mirrored(stream, Random().reals(kRowMatrix.area() * kCorrectedViews, 0.1F, 4)) {}

  IntegralViews views() const { return {{kRowMatrix, kRowMatrix.height, 1}, device()}; }
  double at(int column, int row, int view) const {
    return host[view * kRowMatrix.area() + column * kRowMatrix.height + row];
  }
  double error(Stream& stream, const std::function<double(int column, int row, int view)>& expected) const {
    return deviation(download(stream, buffer), [&](int index) {
      return expected(index % kRowMatrix.area() / kRowMatrix.height, index % kRowMatrix.height,
                      index / kRowMatrix.area());
    });
  }
};

/// Interpolates between cells of `side` pixels, as a sum of tent functions.
double between_cells(const std::function<double(int, int)>& cell, int side, int column, int row) {
  const Extent cells{kRowMatrix.width / side, kRowMatrix.height / side};
  const double x = std::clamp((column + 0.5) / side - 0.5, 0.0, cells.width - 1.0);
  const double y = std::clamp((row + 0.5) / side - 0.5, 0.0, cells.height - 1.0);
  return sum_over(Extent{2, 2}, [&](int right, int down) {
    const int i = static_cast<int>(x) + right;
    const int j = static_cast<int>(y) + down;
    const double weight = (1 - std::abs(x - i)) * (1 - std::abs(y - j));
    return weight > 0 ? weight * cell(i, j) : 0;
  });
}

double view_binning_error(Stream& stream) {
  constexpr Extent kBin{5, 3};
  constexpr Extent kBinned{38, 16};
  const RandomIntegrals integrals(stream);
  const Buffer<float> binned = poisoned<float>(stream, kBinned.area() * kCorrectedViews);
  yielding_map(stream, {kBinned.area(), kCorrectedViews},
               BinViews{integrals.views(), kBin, kBinned, binned.data()});
  return deviation(download(stream, binned), [&](int index) {
    const auto pixel = [&](int x, int y) {
      return integrals.at(index % kBinned.width * kBin.width + x,
                          index / kBinned.width % kBinned.height * kBin.height + y, index / kBinned.area());
    };
    return std::exp(-sum_over(kBin, pixel) / kBin.area());
  });
}

/// The metal lies at random, so its traces also touch each other and the ends of the rows.
double metal_trace_error(Stream& stream) {
  constexpr Extent kCasts{kRowMatrix.width / 4, kRowMatrix.height / 4};
  constexpr Range kLit{3, 185};
  constexpr float kLeastMm = 0.61F;
  Random random;
  const RandomIntegrals integrals(stream);
  const Mirrored<float> metal(stream, tabulate(kCasts.area() * kCorrectedViews,
                                               [&](int) { return random.below(3) == 2 ? 1.0F : 0.0F; }));
  const Mirrored<float> prior(stream, random.reals(kCasts.area() * kCorrectedViews, 0, 100));
  const Buffer<Range> lit(stream, std::vector(kRowMatrix.height, kLit));
  const Buffer<std::uint8_t> trace(stream, kRowMatrix.area() * kCorrectedViews);
  const Extent pixels{kRowMatrix.area(), kCorrectedViews};
  yielding_map(stream, pixels,
               MarkTrace{kRowMatrix, {kCasts, {4, 4, 1}, metal.device()}, kLeastMm, trace.data()});
  yielding_map(
      stream, pixels,
      FillTrace{integrals.views(), trace.data(), lit.data(), {kCasts, {4, 4, 1}, prior.device()}, 0.02F, 2});
  return integrals.error(stream, [&](int column, int row, int view) {
    const auto cast = [&](const Mirrored<float>& casts, int x) {
      return between_cells(
          [&](int i, int j) { return casts.host[view * kCasts.area() + j * kCasts.width + i]; }, 4, x, row);
    };
    const auto is_clear = [&](int x) { return kLit.contains(x) && cast(metal, x) <= kLeastMm; };
    if (!kLit.contains(column) || is_clear(column)) return integrals.at(column, row, view);
    std::vector<std::pair<double, double>> sides;
    for (const int step : {-1, 1}) {
      int near = column;
      while (kLit.contains(near) && !is_clear(near)) near += step;
      if (!is_clear(near)) continue;
      const int far = is_clear(near + step) ? near + step : near;
      const auto miss = [&](int x) { return integrals.at(x, row, view) - 0.02 * cast(prior, x); };
      sides.emplace_back((near + far) / 2.0, (miss(near) + miss(far)) / 2);
    }
    const double share =
        sides.size() == 2 ? (column - sides[0].first) / (sides[1].first - sides[0].first) : 0;
    return 0.02 * cast(prior, column) + std::lerp(sides.front().second, sides.back().second, share);
  });
}

/// A cell has as many pixels as samples here. The darkest pixels hold less than their scatter.
double scatter_and_hardening_error(Stream& stream) {
  constexpr int kSide = 6;
  constexpr Extent kCells{kRowMatrix.width / kSide, kRowMatrix.height / kSide};
  ScanGeometry geometry;
  for (int index = 0; index < 8; ++index) {
    ViewGeometry& view = geometry.views.emplace_back(tomo::view_on_circle(45.0 * index, 500, 1));
    std::swap(view.u, view.v);
  }
  const tomo::ReconstructionPlan plan(
      geometry, {kRowMatrix.height, kRowMatrix.width},
      {.corrections = {.hardening = 0.05, .scatter = tomo::Scatter{0.06, 0.03, 0.01}}});
  const RandomIntegrals integrals(stream);
  tomo::ViewCorrector(stream, plan, kCorrectedViews)
      .apply(std::array{0, 1}, {integrals.device(), plan.matrix, kCorrectedViews});

  const auto means = [&](double (*value)(double)) {
    return tabulate(kCells.area() * kCorrectedViews, [&](int cell) {
      const auto pixel = [&](int x, int y) {
        return value(integrals.at(cell % kCells.width * kSide + x,
                                  cell / kCells.width % kCells.height * kSide + y, cell / kCells.area()));
      };
      return sum_over(Extent{kSide, kSide}, pixel) / (kSide * kSide);
    });
  };
  const std::vector<double> transmissions = means([](double integral) { return std::exp(-integral); });
  const std::vector<double> sources =
      means([](double integral) { return (0.06 * integral + 0.03) * std::exp(-integral); });
  const std::vector<double> scatter = tabulate(kCells.area() * kCorrectedViews, [&](int cell) {
    const auto weight = [&](int x, int y) {
      const double distance = std::hypot(x - cell % kCells.width, y - cell / kCells.width % kCells.height);
      return std::exp(-std::pow(distance / (0.15 * kCells.width), 2) / 2);
    };
    const double* own = &sources[cell - cell % kCells.area()];
    return 0.01 + sum_over(kCells, [&](int x, int y) { return weight(x, y) * own[y * kCells.width + x]; }) /
                      sum_over(kCells, weight);
  });
  const std::vector<double> air = tabulate(kCorrectedViews, [&](int view) {
    const auto own = transmissions.begin() + view * kCells.area();
    const auto brightest = std::max_element(own, own + kCells.area());
    return 1 - *brightest * scatter[brightest - transmissions.begin()];
  });
  return integrals.error(stream, [&](int column, int row, int view) {
    const double measured = std::exp(-integrals.at(column, row, view));
    const double share =
        between_cells([&](int i, int j) { return scatter[view * kCells.area() + j * kCells.width + i]; },
                      kSide, column, row) /
        measured;
    const double integral =
        -std::log(measured * (share < 0.85 ? 1 - share : 0.0225 / (share - 0.7)) / air[view]);
    return integral + 0.5 * integral * integral / (10 + integral);
  });
}

double corrected_phantom_error(Stream& stream, bool has_metal, double hardening, double scatter) {
  const SimulatedSpin spin({100, {96, 72}, {64, 64, 48}, false, has_metal, hardening, scatter});
  sched::Scheduler scheduler({stream.device()});
  const tomo::Result result = reconstruct_volume(scheduler, spin.problem, spin.options);
  if (has_metal != result.corrections.metal.is_reduced) return NAN;
  return spin.error(result.volume.grid, result.volume.values.data());
}

}  // namespace

SelftestCases tomo_correction_cases() {
  return {{"binning of views", 1e-5, view_binning_error},
          {"trace of metal", 1e-5, metal_trace_error},
          {"scatter and hardening", 1e-4, scatter_and_hardening_error},
          {"FDK of a phantom with metal and hardening", 0.015, corrected_phantom_error, true, 0.04, 0},
          {"FDK of a phantom with scatter", 0.015, corrected_phantom_error, false, 0, 0.008}};
}

}  // namespace tactus::tools
