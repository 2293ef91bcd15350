#include "tools/simulate/movie_quality.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "kernels/error.hpp"

namespace tactus::tools {
namespace {

constexpr int kMovieWidth = 60;
constexpr int kMovieHeight = 40;

struct Pulsing {
  double lag_frames = 0;
  double share = 1;
  double gain = 1;
  double corner_flicker = 0;
};

/// Two beats of a wave that runs through a patch, which is an eighth of a flat image.
std::vector<std::vector<float>> pulsing_movie(const Pulsing& pulsing) {
  constexpr int kPulseFrames = 25;
  std::vector<std::vector<float>> movie(2 * kPulseFrames);
  for (int frame = 0; frame < std::ssize(movie); ++frame) {
    const double beat_rad = 2 * std::numbers::pi * (frame - pulsing.lag_frames) / kPulseFrames;
    for (int y = 0; y < kMovieHeight; ++y) {
      for (int x = 0; x < kMovieWidth; ++x) {
        double value = 1;
        if (x >= 30 && x < 50 && y >= 5 && y < 20) value += 0.5 * pulsing.share * std::sin(beat_rad + x);
        if (x < 20 && y >= 25) value += pulsing.corner_flicker * ((x + frame) % 2 == 0 ? 1 : -1);
        movie[frame].push_back(static_cast<float>(pulsing.gain * value));
      }
    }
  }
  return movie;
}

MovieQuality judge_pulsing(const Pulsing& pulsing) {
  return judge_movie(pulsing_movie(pulsing), pulsing_movie({}), kMovieWidth);
}

TEST(MovieQuality, FindsAKnownLagAndAmplitudeAtAnyBrightness) {
  for (const Pulsing& pulsing :
       {Pulsing{0, 1, 1}, {0.6, 1, 1}, {0, 0.7, 40}, {0.4, 0.85, 1e-6}, {-0.5, 1.1, 3}}) {
    const MovieQuality quality = judge_pulsing(pulsing);
    EXPECT_NEAR(quality.lag_frames, pulsing.lag_frames, 0.02);
    EXPECT_NEAR(quality.motion_share, pulsing.share, 0.02);
  }
}

TEST(MovieQuality, TellsTheErrorOfTheMovingPixelsFromThatOfTheRest) {
  // The wave's energy is 1/8 in the patch, and so 1/64 in the image.
  const MovieQuality halved = judge_pulsing({.share = 0.5, .gain = 7});
  EXPECT_NEAR(halved.moving_error, 0.5 * std::sqrt(1 / 9.0), 0.002);
  EXPECT_NEAR(halved.error, 0.5 * std::sqrt(1 / 65.0), 0.002);

  const MovieQuality flickering = judge_pulsing({.corner_flicker = 0.1});
  EXPECT_NEAR(flickering.error, 0.1 * std::sqrt(1 / 8.0), 0.002);
  EXPECT_LT(flickering.moving_error, 0.002);
  EXPECT_NEAR(flickering.motion_share, 1, 0.002);
}

TEST(MovieQuality, AStillTruthHasNoLag) {
  const MovieQuality quality = judge_movie(pulsing_movie({}), pulsing_movie({.share = 0}), kMovieWidth);
  EXPECT_NEAR(quality.error, std::sqrt(1 / 65.0), 0.002);
  EXPECT_TRUE(std::isnan(quality.lag_frames));
  EXPECT_TRUE(std::isnan(quality.motion_share));
}

TEST(MovieQuality, RefusesMoviesThatDoNotMatch) {
  const auto truth = pulsing_movie({});
  auto movie = truth;
  EXPECT_THROW(judge_movie(std::span(movie).first(9), truth, kMovieWidth), Error);
  EXPECT_THROW(judge_movie(std::span(movie).first(2), std::span(truth).first(2), kMovieWidth), Error);
  EXPECT_THROW(judge_movie(movie, truth, 7), Error);
  movie.back().resize(kMovieWidth);
  EXPECT_THROW(judge_movie(movie, truth, kMovieWidth), Error);
}

}  // namespace
}  // namespace tactus::tools
