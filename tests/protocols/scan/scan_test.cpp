// Series, changing frames, other trajectories and the kinds of output.
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <random>

#include "movie.hpp"
#include "support/error_message.hpp"
#include "support/on_each_device.hpp"

namespace tactus::protocols {
namespace {

using mri::HeartPhantom;
using tools::describe_phantom;
using tools::phantom_frame;

constexpr int kMatrix = kSmall.matrix;

using ScanTest = OnEachDevice;
TACTUS_ON_EACH_DEVICE(ScanTest);

TEST_P(ScanTest, InterleavedSlicesGiveTheImagesOfEachAlone) {
  const HeartPhantom phantom(kSmall);
  const auto other_slice = [&](int index) {
    io::KspaceFrame frame = phantom_frame(phantom, index);
    frame.label.series.slice = 1;
    for (Complex& value : frame.kspace.data) value = conj(value) * 3;
    return frame;
  };
  Movie both(stream(), describe_phantom(kSmall));
  Movie first(stream(), describe_phantom(kSmall));
  Movie second(stream(), describe_phantom(kSmall));
  for (int index = 0; index < 3; ++index) {
    EXPECT_TRUE(both.add(phantom_frame(phantom, index)) == first.add(phantom_frame(phantom, index)));
    EXPECT_TRUE(both.add(other_slice(index)) == second.add(other_slice(index)));
  }
}

TEST_P(ScanTest, ASmallerFrameKeepsTheStateAndALargerOneSetsUpAnew) {
  const HeartPhantom phantom(kSmall);
  Movie movie(stream(), describe_phantom(kSmall));
  movie.add(phantom, 0, 5);
  mri::PhantomOptions other = kSmall;
  other.spokes = 15;
  other.matrix = 56;
  EXPECT_LT(compare(movie.add(HeartPhantom(other), 5, 6), phantom.true_image(5)).error(), 0.09);
  EXPECT_EQ(movie.finding<int>("setups"), 1);
  other = kSmall;
  other.spokes = 101;
  EXPECT_LT(compare(movie.add(HeartPhantom(other), 6, 7), phantom.true_image(6)).error(), 0.06);
  EXPECT_EQ(movie.finding<int>("setups"), 2);
}

TEST_P(ScanTest, OneReadoutMoreNeedsNoNewSetUp) {
  Movie movie(stream(), describe_phantom(kSmall));
  movie.add(HeartPhantom(kSmall), 0, 2);
  mri::PhantomOptions more = kSmall;
  ++more.spokes;
  movie.add(HeartPhantom(more), 2, 3);
  EXPECT_EQ(movie.finding<int>("setups"), 1);
}

TEST_P(ScanTest, AFirstFrameOfNoiseCalibratesNothing) {
  mri::PhantomOptions options = kSmall;
  options.coils = 32;
  const HeartPhantom phantom(options);
  io::KspaceFrame noise = phantom_frame(phantom, 0);
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  for (Complex& value : noise.kspace.data) value = {normal(random), normal(random)};
  Movie movie(stream(), describe_phantom(options));
  movie.add(noise);
  EXPECT_TRUE(movie.add(phantom, 0, 2) == Movie(stream(), describe_phantom(options)).add(phantom, 0, 2));
}

TEST_P(ScanTest, ReconstructsASpiral) {
  constexpr int kArms = 8;
  constexpr int kLength = 1200;
  std::vector<KPoint> trajectory;
  for (int arm = 0; arm < kArms; ++arm) {
    for (int sample = 0; sample < kLength; ++sample) {
      const float radius = 0.5F * kMatrix * std::sqrt(static_cast<float>(sample) / kLength);
      const Complex k = phasor((1.25F * radius + arm) / kArms) * radius;
      trajectory.push_back({k.re, k.im});
    }
  }
  const HeartPhantom phantom(kSmall);
  for (const char* protocol : {"nlinv", "gridding"}) {
    const Image image =
        Movie(stream(), describe_phantom(kSmall), protocol).add({{}, phantom.sample(trajectory, kLength, 0)});
    EXPECT_LT(compare(image, phantom.true_image(0)).error(), 0.08) << protocol;
  }
}

TEST_P(ScanTest, CartesianTakesTheFftWhileItCanAndUnfoldsWhenItMust) {
  const HeartPhantom phantom(kSmall);
  Movie movie(stream(), cartesian_scan(), "cartesian");
  const tools::ImageError full = compare(movie.add(cartesian_frame(phantom, 1)), phantom.true_image(0));
  EXPECT_LT(full.error(), 0.03);
  EXPECT_NEAR(full.gain(), 1, 0.01);
  EXPECT_THROW(movie.finding<int>("cold_starts"), std::out_of_range);
  EXPECT_LT(compare(movie.add(cartesian_frame(phantom, 2)), phantom.true_image(0)).error(), 0.08);
  EXPECT_EQ(movie.finding<int>("cold_starts"), 1);
}

TEST_P(ScanTest, AReferenceOfAnotherBrightnessUnfoldsAndStaysOutOfTheImage) {
  const HeartPhantom phantom(kSmall);
  io::KspaceFrame frame = cartesian_frame(phantom, 1);
  Kspace reference = frame.kspace;
  for (Complex& value : reference.data) value = value * 7;
  for (KPoint& k : reference.trajectory) k = std::abs(k.y) < 12 ? k : KPoint{NAN, NAN};
  for (KPoint& k : frame.kspace.trajectory) k = std::fmod(k.y, 2) == 0 ? k : KPoint{NAN, NAN};
  frame.reference = std::make_shared<const Kspace>(reference);
  const tools::ImageError result =
      compare(Movie(stream(), cartesian_scan(), "cartesian").add(frame), phantom.true_image(0));
  EXPECT_LT(result.error(), 0.08);
  EXPECT_NEAR(result.gain(), 1, 0.05);
}

TEST_P(ScanTest, CartesianRefusesSpokes) {
  EXPECT_THAT(error_message([&] {
                Movie(stream(), describe_phantom(kSmall), "cartesian").add(HeartPhantom(kSmall), 0, 1);
              }),
              testing::HasSubstr("not Cartesian; use the protocol nlinv"));
}

TEST_P(ScanTest, PhaseAndComplexOutputCarryThePhaseOfTheData) {
  constexpr float kTurns = 0.125F;
  const io::KspaceFrame frame = phantom_frame(HeartPhantom(kSmall), 0);
  io::KspaceFrame turned = frame;
  for (Complex& value : turned.kspace.data) value = value * phasor(kTurns);
  const auto image = [&](const char* output, const io::KspaceFrame& input) {
    return Movie(stream(), describe_phantom(kSmall), "nlinv", {{"output", output}}).add(input);
  };
  const Image magnitude = image("magnitude", frame);
  const Image phase = image("phase", frame);
  const Image complex = image("complex", turned);
  ASSERT_EQ(complex.size(), 2 * magnitude.size());
  const float brightest = *std::max_element(magnitude.begin(), magnitude.end());
  for (std::size_t pixel = 0; pixel < magnitude.size(); ++pixel) {
    const Complex expected =
        phasor(kTurns + phase[pixel] / (2 * std::numbers::pi_v<float>)) * magnitude[pixel];
    ASSERT_LT(abs(Complex{complex[2 * pixel], complex[2 * pixel + 1]} - expected), 0.01 * brightest) << pixel;
  }
}

TEST_P(ScanTest, TheTemporalMedianHidesOneBrightFrame) {
  const io::KspaceFrame frame = cartesian_frame(HeartPhantom(kSmall), 1);
  io::KspaceFrame flash = frame;
  for (Complex& value : flash.kspace.data) value = value * 5;
  Movie movie(stream(), cartesian_scan(), "cartesian", {{"median_frames", "3"}});
  const Image plain = movie.add(frame);
  EXPECT_TRUE(movie.add(flash) == plain);
  EXPECT_TRUE(movie.add(frame) == plain);
  EXPECT_NEAR(compare(movie.add(flash), plain).gain(), 5, 1e-3);
}

}  // namespace
}  // namespace tactus::protocols
