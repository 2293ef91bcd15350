// The movies of nonlinear inversion, on a phantom with texture, breathing, uneven beats and real noise.
#include <gmock/gmock.h>

#include <cmath>
#include <complex>
#include <numbers>

#include "kernels/mri/coil_operator.hpp"
#include "movie.hpp"
#include "support/on_each_device.hpp"
#include "tools/simulate/movie_quality.hpp"

namespace tactus::protocols {
namespace {

using NlinvMotion = OnEachDevice;
TACTUS_ON_EACH_DEVICE(NlinvMotion);

constexpr mri::PhantomOptions kChest{.matrix = 96, .coils = 5, .spokes = 7, .subject = 3};
constexpr int kSettlingFrames = 10;
constexpr int kChestFrames = 40;

struct ChestMovie {
  std::vector<Image> images;
  std::vector<Image> truth;

  tools::MovieQuality quality() const {
    return tools::judge_movie(std::span(images).subspan(kSettlingFrames),
                              std::span(truth).subspan(kSettlingFrames), kChest.matrix);
  }
};

ChestMovie reconstruct_chest(Stream& stream, const mri::PhantomOptions& options,
                             const std::string& protocol = "nlinv", const Assignments& settings = {}) {
  const mri::HeartPhantom phantom(options);
  Movie movie(stream, tools::describe_phantom(options), protocol, settings);
  ChestMovie result;
  for (int frame = 0; frame < kChestFrames; ++frame) {
    result.images.push_back(movie.add(tools::phantom_frame(phantom, frame)));
    result.truth.push_back(phantom.true_image(frame));
  }
  return result;
}

/// Returns how much of an event's true change the images show in the frames from `first` on.
double share_shown(const ChestMovie& with, const ChestMovie& without, int first, int count,
                   int shape_frame = -1) {
  double shown = 0;
  double whole = 0;
  for (int frame = first; frame < first + count; ++frame) {
    const int shape = shape_frame < 0 ? frame : shape_frame;
    for (std::size_t i = 0; i < with.truth[shape].size(); ++i) {
      const double change = with.truth[shape][i] - without.truth[shape][i];
      shown += change * (with.images[frame][i] - without.images[frame][i]);
      whole += change * change;
    }
  }
  return shown / whole;
}

TEST_P(NlinvMotion, FollowsTheHeartAtAnyNoiseAndSpokeOrder) {
  struct Case {
    float rms_noise;
    int turns;
    double most_error;
    double most_lag_frames;
    double least_motion;
  };
  for (const auto [rms_noise, turns, most_error, most_lag_frames, least_motion] :
       {Case{0.005F, 5, 0.088, 0.33, 0.86}, Case{0.05F, 0, 0.098, 0.36, 0.83},
        Case{0.12F, 5, 0.145, 0.5, 0.77}}) {
    mri::PhantomOptions options = kChest;
    options.rms_noise = rms_noise;
    options.turns = turns;
    const tools::MovieQuality quality = reconstruct_chest(stream(), options).quality();
    EXPECT_LT(quality.error, most_error) << rms_noise;
    EXPECT_LT(quality.lag_frames, most_lag_frames) << rms_noise;
    EXPECT_GT(quality.motion_share, least_motion) << rms_noise;
  }
}

TEST_P(NlinvMotion, MoreWorkGivesABetterMovieAndLessWorkStillAGoodOne) {
  const auto error = [&](const char* protocol, const Assignments& settings) {
    return reconstruct_chest(stream(), kChest, protocol, settings).quality().moving_error;
  };
  const double usual = error("nlinv", {});
  EXPECT_LT(error("nlinv-sharp", {}), 0.97 * usual);
  EXPECT_LT(error("nlinv", {{"newton_steps", "2"}, {"cg_iterations", "2"}}), 1.25 * usual);
  EXPECT_LT(error("nlinv", {{"newton_steps", "1"}, {"cg_iterations", "4"}}), 1.4 * usual);
}

TEST_P(NlinvMotion, HidesNothingNewAndKeepsNothingThatIsGone) {
  const ChestMovie usual = reconstruct_chest(stream(), kChest);
  const auto with = [&](const mri::HeartEvents& events) {
    mri::PhantomOptions options = kChest;
    options.events = events;
    return reconstruct_chest(stream(), options);
  };
  const ChestMovie lesion = with({.lesion_frames = {{20, 30}}});
  EXPECT_GT(share_shown(lesion, usual, 20, 1), 0.28);
  EXPECT_GT(share_shown(lesion, usual, 22, 8), 0.67);
  EXPECT_LT(share_shown(lesion, usual, 30, 1, 29), 0.4);
  EXPECT_NEAR(share_shown(lesion, usual, 32, 8, 29), 0, 0.04);
  EXPECT_GT(share_shown(with({.catheter = true}), usual, kSettlingFrames, 30), 0.55);
  EXPECT_GT(share_shown(with({.ectopic_beat = 1}), usual, kSettlingFrames, 30), 0.81);
  EXPECT_GT(share_shown(with({.bolus_frame = 20}), usual, 20, 8), 0.82);
}

TEST_P(NlinvMotion, MeasuresTheNoise) {
  const auto noise = [&](float rms_noise) {
    mri::PhantomOptions options = kChest;
    options.rms_noise = rms_noise;
    Movie movie(stream(), tools::describe_phantom(options));
    movie.add(mri::HeartPhantom(options), 0, kSettlingFrames);
    return movie.finding<double>("relative_noise");
  };
  EXPECT_NEAR(noise(0.3F) / noise(0.15F), 2, 0.25);
}

TEST_P(NlinvMotion, FollowsAPhaseThatTurns) {
  constexpr double kTurnsAFrame = 0.02;
  const mri::HeartPhantom phantom(kChest);
  Movie still(stream(), tools::describe_phantom(kChest), "nlinv", {{"output", "phase"}});
  Movie turning(stream(), tools::describe_phantom(kChest), "nlinv", {{"output", "phase"}});
  for (int frame = 0; frame < 20; ++frame) {
    io::KspaceFrame data = tools::phantom_frame(phantom, frame);
    const Image reference = still.add(data);
    for (Complex& value : data.kspace.data) value = value * phasor(static_cast<float>(kTurnsAFrame * frame));
    const Image phase = turning.add(data);
    const Image truth = phantom.true_image(frame);
    std::complex<double> mean;
    for (std::size_t i = 0; i < truth.size(); ++i)
      mean += std::polar<double>(truth[i], phase[i] - reference[i]);
    EXPECT_NEAR(std::arg(mean), 2 * std::numbers::pi * kTurnsAFrame * frame, 0.02) << frame;
  }
}

TEST_P(NlinvMotion, AJumpLeavesNothingOfTheSceneBeforeInAWindow) {
  const mri::HeartPhantom phantom(kSmall);
  const auto sharp = [&] {
    return Movie(stream(), tools::describe_phantom(kSmall), "nlinv-sharp", {{"gradient_delay", "off"}});
  };
  Movie jumping = sharp();
  Movie fresh = sharp();
  jumping.add(phantom, 0, 12);
  for (int frame = 12; frame < 18; ++frame) {
    io::KspaceFrame turned = tools::phantom_frame(phantom, frame);
    for (KPoint& k : turned.kspace.trajectory) k = {-k.y, k.x};
    EXPECT_LT(compare(jumping.add(turned), fresh.add(turned)).error(), 0.01) << frame;
  }
}

TEST_P(NlinvMotion, RefusesAWindowThatItsKernelsCannotIndex) {
  EXPECT_THAT(
      [&] {
        CoilOperator::create(stream(), {2048, 64, nullptr, nullptr, 4});
      },
      testing::ThrowsMessage<Error>(testing::HasSubstr("window_frames")));
}

}  // namespace
}  // namespace tactus::protocols
