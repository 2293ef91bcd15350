#include "recon/mri/delays/gradient_delay.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "recon/mri/delays/delay_tensor.hpp"

namespace tactus::mri {
namespace {

constexpr double kPi = std::numbers::pi;
constexpr GradientDelay kDelay{0.8f, -0.4f, 0.2f};

struct Scan {
  GradientDelay delay = kDelay;
  int spokes = 13;
  int coils = 4;
  double span_rad = 2 * kPi;
  int samples = 64;
  double step = 0.5;
  double centre_sample = 32;
  double phase_error_rad = 0;  ///< Follows the direction of the spoke, as eddy currents do.
  double scale = 1;
  double noise = 1e-3;
};

/// The spectrum of a few Gaussian blobs, which every coil sees with other weights.
std::complex<double> spectrum(double kx, double ky, int coil) {
  constexpr int kBlobs = 7;
  std::complex<double> sum = 0;
  for (int blob = 0; blob < kBlobs; ++blob) {
    const std::complex<double> place = std::polar(0.05 * blob, 2.4 * blob);
    const double width = 0.05 - 0.004 * blob;
    const double size = (1.2 + std::cos(2.4 * blob - 1.7 * coil)) *
                        std::exp(-2 * kPi * kPi * width * width * (kx * kx + ky * ky));
    sum += std::polar(size / kBlobs, coil + 0.1 * blob - 2 * kPi * (kx * place.real() + ky * place.imag()));
  }
  return sum;
}

Kspace measure(const Scan& scan) {
  std::mt19937 generator(3);
  std::normal_distribution<double> normal;
  Kspace frame{scan.coils, scan.samples, {}, {}};
  for (int spoke = 0; spoke < scan.spokes; ++spoke) {
    const double angle_rad = 0.1 + scan.span_rad * spoke / scan.spokes;
    const double dx = scan.step * std::cos(angle_rad);
    const double dy = scan.step * std::sin(angle_rad);
    const std::complex<double> gain = std::polar(scan.scale, scan.phase_error_rad * std::cos(angle_rad));
    for (int coil = 0; coil < scan.coils; ++coil) {
      for (int sample = 0; sample < scan.samples; ++sample) {
        const double kx = (sample - scan.centre_sample) * dx;
        const double ky = (sample - scan.centre_sample) * dy;
        if (coil == 0) frame.trajectory.push_back({static_cast<float>(kx), static_cast<float>(ky)});
        const auto [x, y, xy] = scan.delay;
        const std::complex<double> value =
            gain * spectrum(kx + x * dx + xy * dy, ky + xy * dx + y * dy, coil) +
            scan.noise * std::complex<double>{normal(generator), normal(generator)};
        frame.data.push_back({static_cast<float>(value.real()), static_cast<float>(value.imag())});
      }
    }
  }
  return frame;
}

/// The largest error of the three delays, in samples; infinite without an estimate.
float error(const Kspace& frame, const GradientDelay& truth = kDelay) {
  const std::optional<DelayEstimate> found = estimate_gradient_delay(frame);
  if (!found) return std::numeric_limits<float>::infinity();
  return std::max({std::abs(found->delay.x - truth.x), std::abs(found->delay.y - truth.y),
                   std::abs(found->delay.xy - truth.xy)});
}

TEST(GradientDelay, TellsAnErrorThatGrowsWithTheNoise) {
  const float quiet = estimate_gradient_delay(measure({.noise = 1e-3})).value().error;
  const Kspace noisy = measure({.noise = 3e-2});
  const float told = estimate_gradient_delay(noisy).value().error;
  EXPECT_GT(told, 5 * quiet);
  EXPECT_LT(error(noisy), 4 * told);
}

TEST(DelayTensor, TurnsWithThePlaneAndKnowsWhatItHasNotSeen) {
  const PlaneAxes transverse{{1, 0, 0}, {0, 1, 0}};
  DelayTensor tensor;
  tensor.add(transverse, {{0.8F, -0.4F, 0}, 0.001F});
  const DelayEstimate diagonal = tensor.in_plane({{0.6F, 0.8F, 0}, {-0.8F, 0.6F, 0}});
  EXPECT_NEAR(diagonal.delay.x, 0.36 * 0.8 - 0.64 * 0.4, 1e-4);
  EXPECT_NEAR(diagonal.delay.y, 0.64 * 0.8 - 0.36 * 0.4, 1e-4);
  EXPECT_NEAR(diagonal.delay.xy, -0.48 * 1.2, 1e-4);
  EXPECT_LT(diagonal.error, 0.002);

  const PlaneAxes coronal{{1, 0, 0}, {0, 0, 1}};
  EXPECT_GT(tensor.in_plane(coronal).error, 0.3);
  tensor.add({{0, 1, 0}, {0, 0, 1}}, {{-0.4F, 1.5F, 0}, 0.001F});
  EXPECT_NEAR(tensor.in_plane(coronal).delay.y, 1.5, 1e-4);
  // An uncertain estimate hardly counts against a sure one.
  tensor.add(transverse, {{2, 2, 0}, 0.3F});
  EXPECT_NEAR(tensor.in_plane(transverse).delay.x, 0.8, 1e-3);
}

TEST(GradientDelay, FindsTheDelaysOfEveryKindOfSpoke) {
  for (const GradientDelay delay : {GradientDelay{}, kDelay, GradientDelay{-2.3f, -1.7f, 0.6f}}) {
    for (const double span_rad : {kPi, 2 * kPi}) {
      for (const double step : {0.5, 1.0}) {
        for (const double centre_sample : {32.0, 31.5}) {
          const Scan scan{.delay = delay, .span_rad = span_rad, .step = step, .centre_sample = centre_sample};
          EXPECT_LT(error(measure(scan), delay), 0.01) << "x " << delay.x << ", span " << span_rad
                                                       << ", step " << step << ", centre " << centre_sample;
        }
      }
    }
  }
}

TEST(GradientDelay, WorksWithFewOrManySpokesAndCoils) {
  EXPECT_LT(error(measure({.spokes = 3})), 0.02);
  EXPECT_LT(error(measure({.spokes = 16})), 0.01);
  EXPECT_LT(error(measure({.spokes = 240, .span_rad = 48 * kPi})), 0.01);  // five directions, over and over
  EXPECT_LT(error(measure({.coils = 1})), 0.02);
  EXPECT_LT(error(measure({.coils = 32})), 0.01);
}

TEST(GradientDelay, WorksWithAnAsymmetricEcho) { EXPECT_LT(error(measure({.centre_sample = 14})), 0.02); }

TEST(GradientDelay, TakesNoPhaseErrorForADelay) { EXPECT_LT(error(measure({.phase_error_rad = 0.4})), 0.01); }

TEST(GradientDelay, DoesNotDependOnTheScale) {
  EXPECT_LT(error(measure({.scale = 1e-20, .noise = 1e-23})), 0.01);
  EXPECT_LT(error(measure({.scale = 1e30, .noise = 1e27})), 0.01);
}

TEST(GradientDelay, FindsNoneLeftInACorrectedTrajectory) {
  Kspace frame = measure({});
  for (int spoke = 0; spoke < frame.readouts(); ++spoke) {
    const float dx = frame.position(spoke, 1).x - frame.position(spoke, 0).x;
    const float dy = frame.position(spoke, 1).y - frame.position(spoke, 0).y;
    for (int sample = 0; sample < frame.samples_per_readout; ++sample) {
      KPoint& k = frame.trajectory[spoke * frame.samples_per_readout + sample];
      k = {k.x + kDelay.x * dx + kDelay.xy * dy, k.y + kDelay.xy * dx + kDelay.y * dy};
    }
  }
  EXPECT_LT(error(frame, {}), 0.01);
}

TEST(GradientDelay, SkipsSamplesThatAreNotFinite) {
  Kspace frame = measure({});
  frame.data[32].re = NAN;                                              // the centre of spoke 0
  frame.data[4 * 64 + 45].im = std::numeric_limits<float>::infinity();  // the flank of spoke 1
  frame.trajectory[2 * 64].x = NAN;                                     // the start of spoke 2
  std::fill_n(&frame.trajectory[3 * 64], 64, KPoint{NAN, NAN});         // all of spoke 3
  EXPECT_LT(error(frame), 0.01);
}

TEST(GradientDelay, NeedsSignal) {
  EXPECT_FALSE(estimate_gradient_delay(Kspace{}));
  EXPECT_FALSE(estimate_gradient_delay(measure({.scale = 0, .noise = 0})));
  EXPECT_FALSE(estimate_gradient_delay(measure({.scale = 0})));
  EXPECT_FALSE(estimate_gradient_delay(measure({.coils = 1, .scale = 0})));
}

TEST(GradientDelay, NeedsEnoughSteepCrossings) {
  EXPECT_FALSE(estimate_gradient_delay(measure({.spokes = 2, .span_rad = kPi})));
  EXPECT_FALSE(estimate_gradient_delay(measure({.spokes = 1})));
  EXPECT_FALSE(estimate_gradient_delay(measure({.span_rad = 0.3})));
}

TEST(GradientDelay, NeedsStraightSpokesThroughTheCentre) {
  EXPECT_FALSE(estimate_gradient_delay(measure({.centre_sample = 0})));

  Kspace spiral = measure({});
  for (KPoint& k : spiral.trajectory) {
    const std::complex<float> turned = std::complex(k.x, k.y) * std::polar(1.0f, 0.1f * std::hypot(k.x, k.y));
    k = {turned.real(), turned.imag()};
  }
  EXPECT_FALSE(estimate_gradient_delay(spiral));

  Kspace cartesian = measure({.span_rad = 0});
  for (int i = 0; i < cartesian.samples(); ++i) {
    const int line = i / 64 - 6;
    cartesian.trajectory[i].y += static_cast<float>(line);
  }
  EXPECT_FALSE(estimate_gradient_delay(cartesian));
}

}  // namespace
}  // namespace tactus::mri
