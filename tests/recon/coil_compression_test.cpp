#include "recon/mri/coil_compression.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "kernels/error.hpp"

namespace tactus::mri {
namespace {

using Exact = std::complex<double>;
using Rows = std::vector<std::vector<Exact>>;

constexpr int kSamples = 64;

Complex single(Exact value) { return {static_cast<float>(value.real()), static_cast<float>(value.imag())}; }

Exact wave(int frequency, int place, int period) {
  return std::polar(1.0, 2 * std::numbers::pi * frequency * place / period);
}

/// Source s reaches the coils as the s-th of a set of orthonormal patterns.
Exact pattern(int source, int coil, int coils) { return wave(source, coil, coils) / std::sqrt(coils); }

/// Sources that are orthogonal along every readout, at one radius: the principal components are the patterns.
Kspace frame_of(int coils, const std::vector<double>& amplitudes, int readouts = 1, float radius = 5) {
  Kspace frame{coils, kSamples, std::vector<KPoint>(readouts * kSamples, {radius, 0}), {}};
  for (int row = 0; row < readouts * coils; ++row) {
    for (int sample = 0; sample < kSamples; ++sample) {
      Exact sum = 0;
      for (int s = 0; s < std::ssize(amplitudes); ++s) {
        sum += amplitudes[s] * pattern(s, row % coils, coils) * wave(s, sample, kSamples);
      }
      frame.data.push_back(single(sum));
    }
  }
  return frame;
}

Rows rows_of(const CoilMixing& mixing) {
  Rows rows(mixing.virtual_coils);
  for (std::size_t i = 0; i < mixing.matrix.size(); ++i) {
    rows[i * rows.size() / mixing.matrix.size()].emplace_back(mixing.matrix[i].re, mixing.matrix[i].im);
  }
  return rows;
}

/// How much of a source's pattern a virtual coil receives.
double gain(const CoilMixing& mixing, int virtual_coil, int source) {
  const std::vector<Exact> row = rows_of(mixing)[virtual_coil];
  const int coils = static_cast<int>(row.size());
  Exact sum = 0;
  for (int c = 0; c < coils; ++c) sum += row[c] * pattern(source, c, coils);
  return std::abs(sum);
}

/// E[n nᴴ] of noise that is a random mixture of independent sources.
std::vector<Complex> random_covariance(int coils, int sources) {
  std::mt19937 generator(7);
  std::normal_distribution<double> normal;
  std::vector<Complex> covariance(coils * coils);
  for (int s = 0; s < sources; ++s) {
    std::vector<Complex> noise(coils);
    for (int c = 0; c < coils; ++c)
      noise[c] = single((1.0 + c) * Exact{normal(generator), normal(generator)});
    for (int i = 0; i < coils * coils; ++i) covariance[i] += noise[i / coils] * conj(noise[i % coils]);
  }
  return covariance;
}

std::vector<Complex> diagonal(const std::vector<float>& variances) {
  std::vector<Complex> covariance(variances.size() * variances.size());
  for (std::size_t c = 0; c < variances.size(); ++c) covariance[c * (variances.size() + 1)].re = variances[c];
  return covariance;
}

/// Expects M C Mᴴ to be a multiple of the identity, and returns that multiple.
double expect_white(const CoilMixing& mixing, const std::vector<Complex>& covariance) {
  const Rows rows = rows_of(mixing);
  const std::size_t coils = rows[0].size();
  const auto mixed = [&](std::size_t v, std::size_t w) {
    Exact sum = 0;
    for (std::size_t i = 0; i < covariance.size(); ++i) {
      sum += rows[v][i / coils] * Exact(covariance[i].re, covariance[i].im) * std::conj(rows[w][i % coils]);
    }
    return sum;
  };
  const double variance = mixed(0, 0).real();
  for (std::size_t v = 0; v < rows.size(); ++v) {
    for (std::size_t w = 0; w < rows.size(); ++w) {
      EXPECT_LT(std::abs(mixed(v, w) / variance - (v == w ? 1.0 : 0.0)), 1e-4) << v << ", " << w;
    }
  }
  return variance;
}

void expect_bounded(const CoilMixing& mixing, float limit) {
  for (const Complex& entry : mixing.matrix) EXPECT_LT(abs(entry), limit);
}

TEST(CoilCompression, FindsTheSourcesInOrderOfEnergy) {
  const CoilMixing mixing = design_coil_mixing(frame_of(6, {1, 3, 0.5, 2}), {}, 3);
  ASSERT_EQ(mixing.matrix.size(), 3U * 6);
  EXPECT_FALSE(mixing.whitened);
  EXPECT_NEAR(gain(mixing, 0, 1), 1, 1e-5);
  EXPECT_NEAR(gain(mixing, 1, 3), 1, 1e-5);
  EXPECT_NEAR(gain(mixing, 2, 0), 1, 1e-5);
  EXPECT_NEAR(mixing.kept_energy, 14 / 14.25, 1e-6);
}

TEST(CoilCompression, RotatesEvenWhenAllAreKept) {
  const CoilMixing mixing = design_coil_mixing(frame_of(4, {1, 3, 0.5, 2}), {}, 99);
  EXPECT_EQ(mixing.virtual_coils, 4);
  EXPECT_DOUBLE_EQ(mixing.kept_energy, 1);
  EXPECT_NEAR(gain(mixing, 0, 1), 1, 1e-5);
  EXPECT_NEAR(expect_white(mixing, diagonal({1, 1, 1, 1})), 1, 1e-5);
}

TEST(CoilCompression, ChoosesTheFewestFromEightToTwelve) {
  const auto count = [](int coils, int sources, double noise) {
    std::vector<double> amplitudes(coils, noise);
    std::fill_n(amplitudes.begin(), sources, 1);
    return design_coil_mixing(frame_of(coils, amplitudes), {}, 0).virtual_coils;
  };
  EXPECT_EQ(count(1, 1, 0), 1);
  EXPECT_EQ(count(12, 2, 0), 12);
  EXPECT_EQ(count(13, 2, 0), 8);
  EXPECT_EQ(count(32, 10, 0), 10);
  EXPECT_EQ(count(32, 10, 0.3), 10);
  EXPECT_EQ(count(32, 20, 0), 12);
}

TEST(CoilCompression, WhitensCorrelatedNoise) {
  const std::vector<Complex> covariance = random_covariance(6, 20);
  const CoilMixing mixing = design_coil_mixing(frame_of(6, {1, 3, 0.5, 2}), covariance, 4);
  EXPECT_TRUE(mixing.whitened);
  expect_white(mixing, covariance);
}

TEST(CoilCompression, RanksSourcesBySignalToNoise) {
  std::vector<Complex> covariance(4);  // variance 100 along pattern 0, and 1 along pattern 1
  covariance[0].re = covariance[3].re = 50.5;
  covariance[1].re = covariance[2].re = 49.5;
  const CoilMixing mixing = design_coil_mixing(frame_of(2, {3, 1}), covariance, 1);
  EXPECT_NEAR(gain(mixing, 0, 0), 0, 1e-4);
  EXPECT_NEAR(mixing.kept_energy, 1 / 1.09, 1e-5);
}

TEST(CoilCompression, MakesTheLargestEntryOfEachRowPositive) {
  for (const auto& row :
       rows_of(design_coil_mixing(frame_of(5, {5, 4, 3, 2, 1}), random_covariance(5, 9), 0))) {
    const Exact largest = std::ranges::max(row, {}, [](Exact entry) { return std::abs(entry); });
    EXPECT_NEAR(std::arg(largest), 0, 1e-6);
  }
}

TEST(CoilCompression, DoesNotAmplifyWhatTheNoiseScanMissed) {
  const Kspace frame = frame_of(4, {4, 3, 2, 1});
  expect_bounded(design_coil_mixing(frame, diagonal({2, 0, 2, 2}), 0), 1.01f);
  expect_bounded(design_coil_mixing(frame, random_covariance(4, 2), 0), 10);
}

TEST(CoilCompression, IgnoresAUselessCovariance) {
  for (const float variance : {0.0f, -1.0f, NAN}) {
    const CoilMixing mixing = design_coil_mixing(frame_of(2, {1, 2}), diagonal({variance, variance}), 0);
    EXPECT_FALSE(mixing.whitened);
    EXPECT_NEAR(gain(mixing, 0, 1), 1, 1e-5);
  }
}

TEST(CoilCompression, TheCentreDoesNotDecideAlone) {
  Kspace frame = frame_of(3, {3}, 1, 0);
  const Kspace outer = frame_of(3, {0, 1}, 1, 10);
  frame.trajectory.insert(frame.trajectory.end(), outer.trajectory.begin(), outer.trajectory.end());
  frame.data.insert(frame.data.end(), outer.data.begin(), outer.data.end());
  EXPECT_NEAR(gain(design_coil_mixing(frame, {}, 1), 0, 1), 1, 1e-5);
}

TEST(CoilCompression, ThinningALargeFrameKeepsItsComponents) {
  const CoilMixing mixing = design_coil_mixing(frame_of(4, {1, 3, 2}, 384, 50), {}, 2);
  EXPECT_NEAR(gain(mixing, 0, 1), 1, 1e-3);
  EXPECT_NEAR(mixing.kept_energy, 13.0 / 14, 1e-3);
}

TEST(CoilCompression, SkipsSamplesThatAreNotFinite) {
  Kspace frame = frame_of(3, {1, 2}, 8);
  frame.data[1].im = NAN;
  frame.data[2].re = std::numeric_limits<float>::infinity();
  frame.trajectory[3].y = NAN;
  frame.data[3].re = 1e6;
  EXPECT_NEAR(gain(design_coil_mixing(frame, {}, 1), 0, 1), 1, 1e-3);
}

TEST(CoilCompression, CopesWithTinyAndZeroData) {
  const CoilMixing tiny =
      design_coil_mixing(frame_of(3, {1e-20, 2e-20}), diagonal({1e-36f, 1e-36f, 1e-36f}), 1);
  EXPECT_TRUE(tiny.whitened);
  EXPECT_NEAR(gain(tiny, 0, 1), 1, 1e-5);
  EXPECT_NEAR(tiny.kept_energy, 0.8, 1e-5);

  const CoilMixing zero = design_coil_mixing(frame_of(3, {}), {}, 2);
  EXPECT_EQ(zero.kept_energy, 1);
  EXPECT_NEAR(expect_white(zero, diagonal({1, 1, 1})), 1, 1e-6);
}

TEST(CoilCompression, RefusesWrongSizes) {
  EXPECT_THROW(design_coil_mixing(frame_of(3, {1}), diagonal({1, 1}), 0), Error);
  EXPECT_THROW(design_coil_mixing(frame_of(3, {1}), {}, -1), UsageError);
  EXPECT_THROW(design_coil_mixing({}, {}, 0), Error);
}

}  // namespace
}  // namespace tactus::mri
