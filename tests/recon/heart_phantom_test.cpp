#include "recon/mri/phantom/heart_phantom.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <type_traits>
#include <vector>

#include "kernels/error.hpp"

namespace tactus::mri {
namespace {

using std::numbers::pi;
constexpr PhantomOptions kClean{.matrix = 32, .coils = 3, .noise = 0, .plain = true};

/// kClean with one option changed.
template <class Value>
PhantomOptions with(Value PhantomOptions::*option, std::type_identity_t<Value> value) {
  PhantomOptions options = kClean;
  options.*option = value;
  return options;
}

std::vector<Complex> operator-(std::vector<Complex> a, const std::vector<Complex>& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = a[i] - b.at(i);
  return a;
}

/// Of a real or imaginary part.
double deviation(const std::vector<Complex>& values) {
  double sum = 0;
  for (const Complex& value : values) sum += norm(value);
  return std::sqrt(sum / (2.0 * static_cast<double>(values.size())));
}

double relative_difference(const std::vector<float>& image, const std::vector<float>& reference) {
  double difference = 0;
  double energy = 0;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    difference += std::pow(image.at(i) - reference[i], 2);
    energy += std::pow(reference[i], 2);
  }
  return std::sqrt(difference / energy);
}

/// The inverse DFT of a square's rows, transposed; index matrix / 2 is the centre in both domains.
std::vector<std::complex<double>> transform_and_transpose(const std::vector<std::complex<double>>& square,
                                                          int matrix) {
  const int centre = matrix / 2;
  std::vector<std::complex<double>> result(square.size());
  for (int x = 0; x < matrix; ++x) {
    for (int k = 0; k < matrix; ++k) {
      const std::complex<double> wave = std::polar(1.0, 2 * pi * (k - centre) * (x - centre) / matrix);
      for (int row = 0; row < matrix; ++row) result[x * matrix + row] += wave * square[row * matrix + k];
    }
  }
  return result;
}

/// The root sum of squares of the coil images of a Cartesian scan, cut to the sampled disc.
std::vector<float> direct_reconstruction(const HeartPhantom& phantom, int matrix, int frame) {
  const int centre = matrix / 2;
  std::vector<KPoint> grid;
  for (int y = -centre; y < matrix - centre; ++y) {
    for (int x = -centre; x < matrix - centre; ++x)
      grid.push_back({static_cast<float>(x), static_cast<float>(y)});
  }
  const Kspace scan = phantom.sample(grid, matrix, frame);
  std::vector<float> image(grid.size());
  for (int c = 0; c < scan.coils; ++c) {
    std::vector<std::complex<double>> square(grid.size());
    for (int i = 0; i < scan.samples(); ++i) {
      const Complex value = scan.value(i / matrix, c, i % matrix);
      if (std::hypot(grid[i].x, grid[i].y) <= matrix / 2.0) square[i] = {value.re, value.im};
    }
    square = transform_and_transpose(transform_and_transpose(square, matrix), matrix);
    for (int i = 0; i < scan.samples(); ++i)
      image[i] = std::hypot(image[i], static_cast<float>(std::abs(square[i])));
  }
  return image;
}

double spoke_angle_rad(const Kspace& frame, int spoke) {
  const KPoint end = frame.position(spoke, frame.samples_per_readout - 1);
  return std::atan2(end.y, end.x);
}

// Shading and band limit commute only nearly: the difference falls as 1 / matrix, and is 1% here.
TEST(HeartPhantom, KspaceTransformsToTheTrueImage) {
  for (const int matrix : {128, 129}) {
    const HeartPhantom phantom(with(&PhantomOptions::matrix, matrix));
    EXPECT_LT(relative_difference(direct_reconstruction(phantom, matrix, 7), phantom.true_image(7)), 0.015)
        << matrix;
  }
}

TEST(HeartPhantom, KspaceTransformsToTheTrueImageWithTextureAndEvents) {
  // The beat is so slow that nothing moves within the frame.
  constexpr int kFrame = 2300;
  const HeartPhantom phantom({.matrix = 128,
                              .coils = 3,
                              .frames_per_beat = 1000,
                              .noise = 0,
                              .events = {.catheter = true, .bolus_frame = 0, .lesion_frames = {{0, 9999}}}});
  EXPECT_LT(relative_difference(direct_reconstruction(phantom, 128, kFrame), phantom.true_image(kFrame)),
            0.015);
}

TEST(HeartPhantom, KspaceDoesNotDependOnTheMatrix) {
  const std::vector<KPoint> far = {{30.3f, -11.1f}, {-2.7f, 44.4f}, {60.1f, 59.2f}};
  const Kspace exact = HeartPhantom(with(&PhantomOptions::matrix, 8)).sample(far, 3, 2);  // beyond its table
  const Kspace tabled = HeartPhantom(with(&PhantomOptions::matrix, 192)).sample(far, 3, 2);
  EXPECT_LT(deviation(tabled.data - exact.data), 1e-4 * deviation(exact.data));
}

TEST(HeartPhantom, BeatsPeriodically) {
  const HeartPhantom phantom(with(&PhantomOptions::frames_per_beat, 10));
  EXPECT_GT(relative_difference(phantom.true_image(4), phantom.true_image(0)), 0.1);
  EXPECT_EQ(phantom.true_image(14), phantom.true_image(4));
}

TEST(HeartPhantom, NoMirrorHidesAWrongAxis) {
  constexpr int kMatrix = 33;
  const std::vector<float> image = HeartPhantom(with(&PhantomOptions::matrix, kMatrix)).true_image(0);
  for (int symmetry = 1; symmetry < 8; ++symmetry) {
    std::vector<float> mirrored;
    for (int pixel = 0; pixel < kMatrix * kMatrix; ++pixel) {
      const int x = (symmetry & 1) != 0 ? kMatrix - 1 - pixel % kMatrix : pixel % kMatrix;
      const int y = (symmetry & 2) != 0 ? kMatrix - 1 - pixel / kMatrix : pixel / kMatrix;
      mirrored.push_back(image[(symmetry & 4) != 0 ? x * kMatrix + y : y * kMatrix + x]);
    }
    EXPECT_GT(relative_difference(mirrored, image), 0.25) << symmetry;
  }
}

TEST(HeartPhantom, TurnsCoverEveryLineOnceAndRepeat) {
  for (const int spokes : {5, 6}) {
    const HeartPhantom phantom(with(&PhantomOptions::spokes, spokes));
    std::vector<long> lines;
    for (int turn = 0; turn < kClean.turns; ++turn) {
      const Kspace frame = phantom.radial_frame(turn);
      ASSERT_EQ(frame.readouts(), spokes);
      for (int spoke = 0; spoke < spokes; ++spoke) {
        const int count = spokes * kClean.turns;
        lines.push_back((std::lround(spoke_angle_rad(frame, spoke) / pi * count) + count) % count);
      }
    }
    std::ranges::sort(lines);
    EXPECT_EQ(std::ranges::adjacent_find(lines), lines.end());
    EXPECT_EQ(spoke_angle_rad(phantom.radial_frame(2 + kClean.turns), 1),
              spoke_angle_rad(phantom.radial_frame(2), 1));
  }
}

TEST(HeartPhantom, GoldenAngleRunsOnAcrossFrames) {
  const HeartPhantom phantom(with(&PhantomOptions::turns, 0));
  const double turn_rad = spoke_angle_rad(phantom.radial_frame(1), 0) -
                          spoke_angle_rad(phantom.radial_frame(0), kClean.spokes - 1);
  EXPECT_NEAR(std::remainder(turn_rad, 2 * pi) * 180 / pi, 111.246, 1e-3);
}

TEST(HeartPhantom, MeasuresWithTheDelayButReportsTheNominalTrajectory) {
  const HeartPhantom phantom(with(&PhantomOptions::delay, {0.8f, -0.4f, 0.2f}));
  const Kspace frame = phantom.radial_frame(3);
  ASSERT_EQ(frame.samples_per_readout, 2 * kClean.matrix);
  std::vector<KPoint> delayed;
  for (int spoke = 0; spoke < frame.readouts(); ++spoke) {
    const KPoint step = frame.position(spoke, kClean.matrix + 1);
    EXPECT_NEAR(std::hypot(step.x, step.y), 0.5, 1e-6);
    for (int sample = 0; sample < frame.samples_per_readout; ++sample) {
      const KPoint k = frame.position(spoke, sample);
      delayed.push_back({k.x + 0.8f * step.x + 0.2f * step.y, k.y + 0.2f * step.x - 0.4f * step.y});
    }
  }
  const Kspace expected = phantom.sample(delayed, frame.samples_per_readout, 3);
  EXPECT_LT(deviation(frame.data - expected.data), 1e-5 * deviation(expected.data));
}

TEST(HeartPhantom, NoiseIsAShareOfTheLargestSample) {
  const Kspace clean = HeartPhantom(kClean).radial_frame(0);
  const double expected =
      0.01 * abs(std::ranges::max(clean.data, {}, [](Complex value) { return norm(value); }));
  const HeartPhantom phantom(with(&PhantomOptions::noise, 0.01f));
  EXPECT_NEAR(deviation(phantom.radial_frame(0).data - clean.data) / expected, 1, 0.05);
  const Kspace scan = phantom.noise_scan(20);
  EXPECT_EQ(scan.readouts(), 20);
  EXPECT_NEAR(deviation(scan.data) / expected, 1, 0.05);
}

TEST(HeartPhantom, NoiseIsByDefaultAShareOfTheRootMeanSquare) {
  for (const int matrix : {32, 96}) {
    const auto samples = [&](PhantomOptions options) {
      options.matrix = matrix;
      return HeartPhantom(options).radial_frame(0).data;
    };
    const std::vector<Complex> clean = samples({.rms_noise = 0});
    EXPECT_NEAR(deviation(samples({}) - clean) / deviation(clean), 0.05, 0.002);
    EXPECT_NEAR(deviation(samples({.rms_noise = 0.2f}) - clean) / deviation(clean), 0.2, 0.008);
    EXPECT_EQ(deviation(samples({.noise = 0, .seed = 1}) - clean), 0);
  }
}

TEST(HeartPhantom, EachReadoutHasItsOwnTimeAndTheTruthIsTheMiddleOne) {
  const auto readouts = [](int frames_per_beat, int count, int frame) {
    return HeartPhantom({.matrix = 32, .coils = 1, .frames_per_beat = frames_per_beat, .noise = 0})
        .sample(std::vector<KPoint>(count, {3.3f, -4.1f}), 1, frame)
        .data;
  };
  const std::vector<Complex> thirds = readouts(10, 3, 2);
  EXPECT_GT(abs(thirds[2] - thirds[0]), 0.02 * abs(thirds[1]));
  for (int third = 0; third < 3; ++third)
    EXPECT_LT(abs(thirds[third] - readouts(30, 1, 5 + third)[0]), 1e-4 * abs(thirds[1])) << third;
}

TEST(HeartPhantom, HasAPhaseThatThePlainOneLacks) {
  // A phase ramp moves the echo away from k = 0, by 0.4 cycles in a direction that depends on the subject.
  const auto echo = [](const PhantomOptions& options) {
    std::vector<KPoint> patch;
    for (int y = -20; y <= 20; ++y) {
      for (int x = -20; x <= 20; ++x) patch.push_back({0.05f * x, 0.05f * y});
    }
    const std::vector<Complex> data = HeartPhantom(options).sample(patch, patch.size(), 0).data;
    const KPoint k =
        patch[std::ranges::max_element(data, {}, [](Complex v) { return norm(v); }) - data.begin()];
    return std::complex(k.x, k.y);
  };
  const auto plain = echo({.matrix = 16, .coils = 1, .noise = 0, .plain = true});
  EXPECT_NEAR(std::abs(echo({.matrix = 16, .coils = 1, .noise = 0}) - plain), 0.4, 0.1);
}

TEST(HeartPhantom, ACatheterAndALesionLieWhereTheTruthSaysAndChangeNothingElse) {
  constexpr int kMatrix = 96;
  constexpr int kCentre = kMatrix / 2;
  const HeartPhantom without({.matrix = kMatrix, .coils = 2});
  const HeartPhantom catheter({.matrix = kMatrix, .coils = 2, .events = {.catheter = true}});
  const HeartPhantom lesion({.matrix = kMatrix, .coils = 2, .events = {.lesion_frames = {{5, 9}}}});
  const auto miss_px = [&](const HeartPhantom& phantom, int frame, SlicePoint expected) {
    std::vector<float> added = phantom.true_image(frame);
    std::ranges::transform(added, without.true_image(frame), added.begin(), std::minus());
    const auto [y, x] = std::div(static_cast<int>(std::ranges::max_element(added) - added.begin()), kMatrix);
    return std::abs(SlicePoint(x - kCentre, y - kCentre) - 1.0 * kMatrix * expected);
  };
  for (const int frame : {5, 8}) EXPECT_LT(miss_px(lesion, frame, lesion.true_landmarks(frame).septum), 0.8);
  for (const int frame : {0, 60})
    EXPECT_LT(miss_px(catheter, frame, *catheter.true_landmarks(frame).catheter_tip), 0.8);
  for (const int frame : {4, 5, 8, 9}) {
    const bool differs = deviation(lesion.radial_frame(frame).data - without.radial_frame(frame).data) > 0;
    EXPECT_EQ(differs, frame == 5 || frame == 8) << frame;
    EXPECT_EQ(lesion.true_state(frame).has_lesion, differs) << frame;
  }
}

TEST(HeartPhantom, NoiseDependsOnSeedAndFrameAlone) {
  PhantomOptions options = with(&PhantomOptions::noise, 0.01f);
  const HeartPhantom phantom(options);
  const std::vector<Complex> first = phantom.radial_frame(0).data;
  EXPECT_GT(deviation(phantom.radial_frame(options.frames_per_beat).data - first), 0);
  EXPECT_EQ(deviation(phantom.radial_frame(0).data - first), 0);
  options.seed = 1;
  EXPECT_GT(deviation(HeartPhantom(options).radial_frame(0).data - first), 0);
}

TEST(HeartPhantom, AMissingPositionSpoilsOnlyItsOwnSample) {
  const Kspace scan = HeartPhantom(kClean).sample({{NAN, 0}, {1, 2}}, 2, 0);
  EXPECT_TRUE(std::isnan(scan.value(0, 0, 0).re));
  EXPECT_TRUE(std::isfinite(scan.value(0, 0, 1).re));
}

TEST(HeartPhantom, RefusesNonsense) {
  for (const PhantomOptions& options :
       {with(&PhantomOptions::matrix, 0), with(&PhantomOptions::matrix, 100'000),
        with(&PhantomOptions::coils, 0), with(&PhantomOptions::spokes, 0),
        with(&PhantomOptions::spokes, 100'000'000), with(&PhantomOptions::turns, -1),
        with(&PhantomOptions::frames_per_beat, 0), with(&PhantomOptions::noise, -1.0f),
        with(&PhantomOptions::noise, NAN), with(&PhantomOptions::delay, {0, NAN, 0}),
        with(&PhantomOptions::rms_noise, 0.05f), PhantomOptions{.rms_noise = 2},
        with(&PhantomOptions::events, {.ectopic_beat = 0}),
        with(&PhantomOptions::events, {.bolus_frame = -1}),
        with(&PhantomOptions::events, {.lesion_frames = {{4, 4}}})}) {
    EXPECT_THROW(HeartPhantom{options}, UsageError);
  }
  const HeartPhantom phantom(kClean);
  EXPECT_THROW(phantom.sample(std::vector<KPoint>(5), 2, 0), UsageError);
  EXPECT_THROW(phantom.sample({}, 0, 0), UsageError);
  EXPECT_THROW(phantom.noise_scan(-1), UsageError);
}

}  // namespace
}  // namespace tactus::mri
