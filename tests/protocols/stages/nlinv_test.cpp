// Nonlinear inversion against the analytic phantom.
#include <gmock/gmock.h>
#include <omp.h>

#include <cmath>

#include "kernels/runtime/scope_exit.hpp"
#include "movie.hpp"
#include "support/on_each_device.hpp"

namespace tactus::protocols {
namespace {

using mri::HeartPhantom;
using tools::describe_phantom;
using tools::phantom_frame;

using Nlinv = OnEachDevice;
TACTUS_ON_EACH_DEVICE(Nlinv);

TEST_P(Nlinv, FollowsABeatWithSteadyBrightnessFromOneColdStart) {
  const mri::PhantomOptions options{.matrix = 64, .coils = 6, .plain = true};
  const HeartPhantom phantom(options);
  Movie movie(stream(), describe_phantom(options));
  for (int index = 0; index < 30; ++index) {
    const tools::ImageError result =
        compare(movie.add(phantom_frame(phantom, index)), phantom.true_image(index));
    EXPECT_NEAR(result.gain(), 1, index < 5 ? 0.12 : 0.05) << "frame " << index;
    EXPECT_LT(result.error(), index < 5 ? 0.35 : 0.12) << "frame " << index;
  }
  EXPECT_EQ(movie.finding<int>("cold_starts"), 1);
}

TEST_P(Nlinv, BeatsGriddingAndIsBeatenBySharpWithFewSpokes) {
  const mri::PhantomOptions options{.matrix = 128, .coils = 6, .spokes = 9, .plain = true};
  const HeartPhantom phantom(options);
  const auto error = [&](const char* protocol) {
    return compare(Movie(stream(), describe_phantom(options), protocol).add(phantom, 0, 18),
                   phantom.true_image(17))
        .error();
  };
  const double of_nlinv = error("nlinv");
  EXPECT_LT(of_nlinv, 0.8 * error("gridding"));
  EXPECT_LT(error("nlinv-sharp"), 0.95 * of_nlinv);
}

TEST_P(Nlinv, StartsOverWhenTheSceneJumps) {
  const HeartPhantom phantom(kSmall);
  Movie movie(stream(), describe_phantom(kSmall));
  movie.add(phantom, 0, 10);
  io::KspaceFrame turned = phantom_frame(phantom, 10);
  for (KPoint& k : turned.kspace.trajectory) k = {-k.y, k.x};
  const Image after_jump = movie.add(turned);
  EXPECT_EQ(movie.finding<int>("cold_starts"), 2);
  EXPECT_LT(compare(after_jump, Movie(stream(), describe_phantom(kSmall)).add(turned)).error(), 0.01);
}

TEST_P(Nlinv, FollowsASignalThatFadesToAFiftieth) {
  constexpr int kFrames = 200;
  const HeartPhantom phantom(kSmall);
  Movie movie(stream(), describe_phantom(kSmall));
  Image image;
  float level = 1;
  for (int index = 0; index < kFrames; ++index) {
    level *= 0.98F;
    io::KspaceFrame frame = phantom_frame(phantom, index);
    for (Complex& value : frame.kspace.data) value = value * level;
    image = movie.add(frame);
  }
  const tools::ImageError result = compare(image, phantom.true_image(kFrames - 1));
  EXPECT_LT(result.error(), 0.07);
  EXPECT_NEAR(result.gain() / level, 1, 0.08);
}

TEST_P(Nlinv, NoiseIsNoJump) {
  mri::PhantomOptions options = kSmall;
  options.noise = 0.03F;
  Movie movie(stream(), describe_phantom(options));
  movie.add(HeartPhantom(options), 0, 15);
  EXPECT_EQ(movie.finding<int>("cold_starts"), 1);
}

TEST_P(Nlinv, BlankAndBrokenFramesGiveBlankImagesAndSpoilNoLaterOne) {
  const HeartPhantom phantom(kSmall);
  Movie movie(stream(), describe_phantom(kSmall));
  for (const float value : {0.0F, NAN, 0.0F, INFINITY, 1e30F}) {
    io::KspaceFrame bad = phantom_frame(phantom, 0);
    std::fill(bad.kspace.data.begin(), bad.kspace.data.end(), Complex{value, 0});
    EXPECT_THAT(movie.add(bad), testing::Each(0.0F)) << value;
    EXPECT_LT(compare(movie.add(phantom, 0, 6), phantom.true_image(5)).error(), 0.06) << value;
  }
}

TEST_P(Nlinv, ImagesScaleWithTheData) {
  const HeartPhantom phantom(kSmall);
  const Image plain = Movie(stream(), describe_phantom(kSmall)).add(phantom_frame(phantom, 0));
  for (const float scale : {1e-12F, 1e12F}) {
    io::KspaceFrame frame = phantom_frame(phantom, 0);
    for (Complex& value : frame.kspace.data) value = value * scale;
    const tools::ImageError result = compare(Movie(stream(), describe_phantom(kSmall)).add(frame), plain);
    EXPECT_LT(result.error(), 1e-3);
    EXPECT_NEAR(result.gain() / scale, 1, 1e-3);
  }
}

TEST_P(Nlinv, EstimatesAndUndoesGradientDelays) {
  mri::PhantomOptions options = kSmall;
  options.delay = {0.8F, -0.4F, 0.2F};
  const HeartPhantom phantom(options);
  const auto error = [&](const char* setting) {
    Movie movie(stream(), describe_phantom(options), "nlinv", {{"gradient_delay", setting}});
    return compare(movie.add(phantom, 0, 6), phantom.true_image(5)).error();
  };
  EXPECT_LT(error("auto"), 0.06);
  EXPECT_LT(error("0.8,-0.4,0.2"), 0.06);
  EXPECT_GT(error("off"), 0.12);
}

TEST_P(Nlinv, CompressesThirtyTwoChannels) {
  mri::PhantomOptions options = kSmall;
  options.coils = 32;
  const HeartPhantom phantom(options);
  Movie movie(stream(), describe_phantom(options));
  EXPECT_LT(compare(movie.add(phantom, 0, 6), phantom.true_image(5)).error(), 0.06);
  EXPECT_THAT(movie.finding<int>("virtual_coils"), testing::AllOf(testing::Ge(8), testing::Le(12)));
}

TEST_P(Nlinv, OddAndUntunedSizesAreAsGood) {
  for (const int matrix : {63, 70, 520}) {
    const mri::PhantomOptions options{
        .matrix = matrix, .coils = 2, .spokes = matrix / 2 | 1, .noise = 0, .plain = true};
    const HeartPhantom phantom(options);
    const tools::ImageError result =
        compare(Movie(stream(), describe_phantom(options)).add(phantom, 0, 1), phantom.true_image(0));
    EXPECT_LT(result.error(), 0.13) << matrix;
    EXPECT_NEAR(result.gain(), 1, 0.05) << matrix;
  }
}

TEST_P(Nlinv, AWiderSolverTakesInAnOverhangingBody) {
  constexpr int kShown = 64;
  const mri::PhantomOptions options{
      .matrix = 96, .coils = 4, .spokes = 31, .frames_per_beat = 200, .plain = true};
  const HeartPhantom phantom(options);
  const Image whole = phantom.true_image(4);
  Image centre;
  for (int pixel = 0; pixel < kShown * kShown; ++pixel)
    centre.push_back(whole[(pixel / kShown + 16) * 96 + pixel % kShown + 16]);
  const auto error = [&](const char* solver_fov) {
    Movie movie(stream(), describe_phantom({.matrix = kShown}), "nlinv", {{"solver_fov", solver_fov}});
    Image image;
    for (int index = 0; index < 5; ++index) {
      io::KspaceFrame frame = phantom_frame(phantom, index);
      for (KPoint& k : frame.kspace.trajectory) k = {k.x / 1.5F, k.y / 1.5F};
      image = movie.add(frame);
    }
    return compare(image, centre).error();
  };
  EXPECT_LT(error("auto"), 0.06);
  EXPECT_GT(error("1"), 0.12);
}

TEST_P(Nlinv, GivesTheSameBitsOnEveryRunAndWithAnyNumberOfThreads) {
  const HeartPhantom phantom(kSmall);
  const ScopeExit restore([threads = omp_get_max_threads()] { omp_set_num_threads(threads); });
  for (const char* protocol : {"nlinv-sharp", "gridding"}) {
    omp_set_num_threads(1);
    const Image first = Movie(stream(), describe_phantom(kSmall), protocol).add(phantom, 0, 3);
    omp_set_num_threads(3);
    EXPECT_TRUE(first == Movie(stream(), describe_phantom(kSmall), protocol).add(phantom, 0, 3)) << protocol;
  }
}

}  // namespace
}  // namespace tactus::protocols
