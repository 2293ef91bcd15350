#include "recon/mri/overhang.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <optional>
#include <span>
#include <unsupported/Eigen/FFT>
#include <vector>

namespace tactus::mri {
namespace {

constexpr int kMostReadouts = 48;
constexpr int kMostSamples = 128;  // they resolve a 64th of the field of view, if twofold oversampled
constexpr int kFewestSamples = 32;
constexpr float kWidestExtent = 2;

float cross(KPoint a, KPoint b) { return a.x * b.y - a.y * b.x; }

/// Evenly spaced samples of one readout, centred on k = 0.
struct CentralStretch {
  int readout;
  int first;
  int samples;
  KPoint step;
};

std::optional<CentralStretch> central_stretch(const Kspace& frame, int readout) {
  constexpr float kWidestStep = 0.9F;  // a readout that is not oversampled sees one field of view
  const auto squared_radius = [](KPoint k) { return std::isnan(k.x) ? INFINITY : k.x * k.x + k.y * k.y; };
  const std::span<const KPoint> line(&frame.position(readout, 0), frame.samples_per_readout);
  const int centre = static_cast<int>(std::ranges::min_element(line, {}, squared_radius) - line.begin());
  int half = 0;
  while (2 * half < kMostSamples && half < centre && centre + half < std::ssize(line) &&
         !std::isnan(line[centre - half - 1].x + line[centre + half].x))
    ++half;
  const int samples = static_cast<int>(std::bit_floor(2U * half));
  if (samples < kFewestSamples || squared_radius(line[centre]) > 1) return std::nullopt;

  const int first = centre - samples / 2;
  const KPoint from = line[first];
  const KPoint to = line[first + samples - 1];
  const KPoint step{(to.x - from.x) / (samples - 1), (to.y - from.y) / (samples - 1)};
  const float bend = std::hypot(from.x + 0.5F * samples * step.x - line[centre].x,
                                from.y + 0.5F * samples * step.y - line[centre].y);
  const float length = std::hypot(step.x, step.y);
  if (!(bend < 0.1F && length > 0 && length < kWidestStep)) return std::nullopt;
  return CentralStretch{readout, first, samples, step};
}

/// The projection's power over all coils, from one end to the other, and that of the noise in it.
struct Projection {
  std::vector<double> power;
  double noise = 0;
};

Projection project(const Kspace& frame, const CentralStretch& stretch, Eigen::FFT<float>& fft) {
  const int samples = stretch.samples;
  std::vector<float> hann(samples);
  for (int i = 0; i < samples; ++i) hann[i] = 1 - phasor(static_cast<float>(i) / samples).re;
  std::vector<std::complex<float>> windowed(samples);
  std::vector<std::complex<float>> profile(samples);
  Projection projection{std::vector<double>(samples)};
  for (int coil = 0; coil < frame.coils; ++coil) {
    const Complex* values = &frame.value(stretch.readout, coil, stretch.first);
    for (int i = 0; i < samples; ++i) windowed[i] = {values[i].re * hann[i], values[i].im * hann[i]};
    fft.inv(profile.data(), windowed.data(), samples);
    for (int bin = 0; bin < samples; ++bin)
      projection.power[bin] += std::norm(std::complex<double>(profile[(bin + samples / 2) % samples]));
  }
  // Some of the oversampled field of view is air.
  std::vector<double> ranked = projection.power;
  if (!std::isfinite(std::reduce(ranked.begin(), ranked.end()))) return {};
  std::ranges::nth_element(ranked, ranked.begin() + samples / 8);
  // A quantile falls short of the mean, and more so the fewer coils there are.
  projection.noise =
      ranked[samples / 8] * (1 + 2 / std::sqrt(frame.coils) + 5.0 / (frame.coils * frame.coils));
  return projection;
}

/// How many bins at its start hold no notable part of the body.
int empty_bins(const std::vector<double>& powers, double noise) {
  const auto begin = powers.begin();
  const auto end = powers.end();
  constexpr double kNotableShare = 3e-4;
  constexpr double kAboveNoise = 12;
  const double notable = std::max(kNotableShare * std::reduce(begin, end), kAboveNoise * noise);
  double excess = 0;
  const auto body = std::find_if(begin, end, [&](double power) {
    excess = std::max(0.0, excess + power - 2 * noise);
    return excess > notable;
  });
  return static_cast<int>(body - begin);
}

/// The body lies where normal · x ≤ distance, in fields of view.
struct HalfPlane {
  KPoint normal;
  float distance;
};

/// Only the readouts that run closest to an axis, on either side of it, tell the body's reach along it.
std::vector<CentralStretch> stretches_near_axes(const Kspace& frame) {
  std::vector<CentralStretch> all;
  const int readouts = std::min(frame.readouts(), kMostReadouts);
  for (int index = 0; index < readouts; ++index) {
    if (const auto stretch = central_stretch(frame, index * frame.readouts() / readouts))
      all.push_back(*stretch);
  }
  // The angle lies within half a turn from the x axis.
  const auto angle_of = [](const CentralStretch& stretch) {
    const float angle = std::atan2(stretch.step.y, stretch.step.x);
    return angle < 0 ? angle + std::numbers::pi_v<float> : angle;
  };
  std::ranges::sort(all, {}, angle_of);
  // Spokes in opposite directions enclose nothing between them.
  const auto is_parallel = [&](const CentralStretch& a, const CentralStretch& b) {
    return angle_of(b) - angle_of(a) < 0.01F;
  };
  all.erase(std::ranges::unique(all, is_parallel).begin(), all.end());
  if (all.size() > 1 && angle_of(all.back()) - angle_of(all.front()) > std::numbers::pi_v<float> - 0.01F)
    all.pop_back();
  if (all.size() <= 4) return all;
  const auto past_y_axis =
      std::clamp(std::ranges::lower_bound(all, std::numbers::pi_v<float> / 2, {}, angle_of), all.begin() + 1,
                 all.end() - 1);
  return {all.front(), past_y_axis[-1], past_y_axis[0], all.back()};
}

std::vector<HalfPlane> outline_of(const Kspace& frame) {
  constexpr float kBlurBins = 0.5F;  // of the Hann window, at the level that counts as notable
  Eigen::FFT<float> fft;
  std::vector<HalfPlane> outline;
  for (const CentralStretch& stretch : stretches_near_axes(frame)) {
    const auto [power, noise] = project(frame, stretch, fft);
    const int bins = stretch.samples;
    const int lowest = empty_bins(power, noise) - bins / 2;
    const int highest = bins / 2 - 1 - empty_bins(std::vector(power.rbegin(), power.rend()), noise);
    if (power.empty() || lowest > highest) continue;
    const float step = std::hypot(stretch.step.x, stretch.step.y);
    const KPoint along{stretch.step.x / step, stretch.step.y / step};
    outline.push_back({along, (highest - kBlurBins) / (bins * step)});
    outline.push_back({{-along.x, -along.y}, (-lowest - kBlurBins) / (bins * step)});
  }
  return outline;
}

/// The outline's furthest point along `axis`: the nearest corner of two half-planes on either side of it. 0
/// if the readouts leave that direction open.
float reach_along(KPoint axis, const std::vector<HalfPlane>& outline) {
  constexpr float kLeastCosine = 0.7F;
  const auto faces = [&](KPoint normal) { return normal.x * axis.x + normal.y * axis.y > kLeastCosine; };
  float reach = INFINITY;
  for (const HalfPlane& right : outline) {
    for (const HalfPlane& left : outline) {
      const float from_right = cross(right.normal, axis);
      const float to_left = cross(axis, left.normal);
      const float between = cross(right.normal, left.normal);
      if (from_right >= 0 && to_left >= 0 && between > 1e-3F && faces(right.normal) && faces(left.normal))
        reach = std::min(reach, (right.distance * to_left + left.distance * from_right) / between);
    }
  }
  return std::isfinite(reach) ? reach : 0;
}

}  // namespace

std::array<float, 2> body_extent(const Kspace& frame) {
  const std::vector<HalfPlane> outline = outline_of(frame);
  const auto extent_along = [&](KPoint axis) {
    const float reach = std::max(reach_along(axis, outline), reach_along({-axis.x, -axis.y}, outline));
    return std::clamp(2 * reach, 1.0F, kWidestExtent);
  };
  return {extent_along({1, 0}), extent_along({0, 1})};
}

ImageGrid widened_for_body(const ImageGrid& grid, const Kspace& frame) {
  const Extent matrix = grid.matrix;
  const auto [across, down] = body_extent(frame);
  const auto pixels = [](float extent, int side) {
    return std::min(static_cast<int>(std::lround(extent * static_cast<float>(side))),
                    ImageGrid::kLargestSize);
  };
  const Extent needed{std::max(pixels(across, matrix.width), grid.support.width),
                      std::max(pixels(down, matrix.height), grid.support.height)};
  if (needed == grid.support) return grid;
  // An axis that overhangs gets all that the grid has, so that a body that moves seldom outgrows it.
  const int size = ImageGrid::around(needed).size;
  const auto widened = [&](int wanted, int side) {
    return wanted > side ? std::min(size, pixels(kWidestExtent, side)) : side;
  };
  return {matrix, {widened(needed.width, matrix.width), widened(needed.height, matrix.height)}, size};
}

}  // namespace tactus::mri
