// The X-ray protocols over time. Their kernels are tested one by one in tools/selftest.
#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "support/error_message.hpp"
#include "support/on_each_device.hpp"
#include "xray_scene.hpp"

namespace tactus::protocols {
namespace {

using testing::HasSubstr;

class Fluoro : public OnEachDevice {
 protected:
  Image noisy(const std::function<double(int, int)>& transmission) {
    return paint([&](int x, int y) {
      return transmission(x, y) + 0.01 * std::sqrt(transmission(x, y)) * normal_(engine_);
    });
  }

 private:
  std::mt19937 engine_{1};
  std::normal_distribution<double> normal_;
};
TACTUS_ON_EACH_DEVICE(Fluoro);

double body(int x, int y) { return 0.3 + 0.15 * std::sin(x / 17.0) * std::cos(y / 13.0); }

double mean_of_top_rows(const Image& image) {
  constexpr int kPixels = 40 * kPanel.width;
  return std::accumulate(image.begin(), image.begin() + kPixels, 0.0) / kPixels;
}

TEST_P(Fluoro, TheAdaptiveAverageKeepsAMovingWireThatThePlainOneSmears) {
  const auto last_frame = [&](const char* motion_sigmas) {
    XrayRun run(stream(), kPanel, "xray-denoise", {{"motion_sigmas", motion_sigmas}});
    Image image;
    for (int frame = 0; frame <= 20; ++frame) {
      image = run.add(noisy([&](int x, int y) { return body(x, y) * (x / 2 == 3 * frame ? 0.85 : 1); }));
    }
    return image;
  };
  const Image truth = paint([](int x, int y) { return body(x, y) * (x / 2 == 60 ? 0.85 : 1); });
  const auto on_wire_or_trail = [](int pixel) {
    return pixel % kPanel.width / 2 == 60 || pixel % kPanel.width / 2 == 57;
  };
  const double noise = 0.01 * std::sqrt(0.3);
  const Image adaptive = last_frame("2.5");
  EXPECT_LT(rms_difference(adaptive, truth), 0.4 * noise);
  EXPECT_LT(rms_difference(adaptive, truth, on_wire_or_trail), noise);
  EXPECT_GT(rms_difference(last_frame("off"), truth, on_wire_or_trail), 3 * noise);
}

TEST_P(Fluoro, NeitherJitteringPulsesNorAPassingInstrumentMakeTheImageFlicker) {
  XrayRun run(stream(), kPanel, "fluoro", {{"average_frames", "1"}});
  double before = 0;
  for (int frame = 0; frame < 40; ++frame) {
    const double dose = frame % 2 == 0 ? 1 : 1.3;
    const bool has_instrument = frame > 20 && frame % 3 == 0;
    const double grey = mean_of_top_rows(run.add(noisy([&](int x, int y) {
      return dose * body(x, y) * (has_instrument && y > 100 && y < 110 && x > 20 && x < 170 ? 0.6 : 1);
    })));
    EXPECT_NEAR(grey, frame == 0 ? 0.65 : before, frame == 0 ? 0.15 : 0.015) << "frame " << frame;
    before = grey;
  }
}

TEST_P(Fluoro, TheWindowKeepsDarkAnatomyAndIgnoresTheCollimator) {
  XrayRun run(stream(), kPanel, "fluoro");
  run.add(paint([](int x, int y) {
    if (x < 40 || x > 150 || y < 30) return 0.001;
    return std::abs(x - 90) < 10 ? 0.01 : 0.5 + 1e-4 * y;
  }));
  const auto window = run.finding<std::vector<double>>("window");
  EXPECT_NEAR(window[0], 0.01 / std::pow(52, 0.1), 0.0005);
  EXPECT_NEAR(window[1], 0.52, 0.02);
}

TEST_P(Fluoro, BlankAndSaturatedFramesChangeNothingAfterThem) {
  for (const char* protocol : {"xray-correct", "xray-denoise", "fluoro", "dsa", "roadmap"}) {
    CarmScene clean(stream(), protocol);
    CarmScene disturbed(stream(), protocol);
    xray::CarmPhantom same_panel({.matrix = kPanel});
    const bool holds = protocol[0] != 'x';
    Image last;
    for (int frame = 0; frame < 12; ++frame) {
      if (frame == 0 || frame == 2 || frame == 10) {
        using Counts = std::vector<std::uint16_t>;
        for (const Counts& counts :
             {Counts(kPanel.area(), 0), Counts(kPanel.area(), 16383), same_panel.dark(30)}) {
          const Image image = disturbed.run.add(counts);
          EXPECT_EQ(rms_difference(image, image), 0) << "NaN in " << protocol;
          EXPECT_EQ(image == last, holds && frame > 0) << protocol << ", frame " << frame;
        }
      }
      last = disturbed.play(1);
      ASSERT_LT(rms_difference(last, clean.play(1)), 1e-4) << protocol << ", frame " << frame;
    }
    EXPECT_EQ(disturbed.run.finding<int>("void_frames"), 9);
    EXPECT_EQ(disturbed.run.finding<int>("held_frames"), holds ? 6 : 0);
  }
}

TEST_P(Fluoro, TheHoldOutlastsAfterglowAndDriftAndWorksAgainAtOnce) {
  XrayRun run(stream(), kPanel, "fluoro");
  run.add(paint([](int, int) { return 1; }), io::Exposure::kFlat);
  for (const int blank_frames : {200, 20}) {
    const Image last = run.add(noisy(body));
    for (int frame = 0; frame < blank_frames; ++frame) {
      const double afterglow = 0.05 * std::exp(-frame / 8.0);
      ASSERT_TRUE(run.add(paint([&](int x, int y) { return afterglow * body(x, y) + 0.002; })) == last)
          << frame;
    }
  }
}

TEST_P(Fluoro, PixelsThatEachSaturateAtACountOfTheirOwnStayOutOfTheMask) {
  CarmScene clean(stream(), "dsa");
  CarmScene disturbed(stream(), "dsa");
  const Image limits = paint([](int x, int y) { return 14500 + (x * 37 + y * 101) % 900; });
  disturbed.run.add(std::vector<std::uint16_t>(limits.begin(), limits.end()));
  EXPECT_LT(rms_difference(disturbed.play(8), clean.play(8)), 1e-4);
}

TEST_P(Fluoro, NoiseIsMeasuredAtAFewPhotonsAPixel) {
  XrayRun run(stream(), kPanel, "xray-denoise");
  run.add(noisy([](int, int) { return 4e-4; }));
  EXPECT_NEAR(run.finding<double>("noise"), 0.01, 0.001);
}

TEST_P(Fluoro, TheWindowFitsAnyScaleThinBordersAndACrop) {
  for (const double scale : {1e-4, 1e7}) {
    XrayRun run(stream(), kPanel, "fluoro", {{"crop", "0,0,150,160"}});
    run.add(paint([&](int x, int y) { return scale * (x >= 150 ? 50 : y == 0 ? 0 : body(x, y)); }));
    const auto window = run.finding<std::vector<double>>("window");
    EXPECT_NEAR(window[0] / scale, 0.15 / std::pow(3, 0.1), 0.01);
    EXPECT_NEAR(window[1] / scale, 0.45, 0.02);
  }
}

TEST_P(Fluoro, ADoseThatDropsForGoodIsNotHeldForGood) {
  XrayRun run(stream(), kPanel, "fluoro");
  const Image bright = run.add(paint(body));
  Image image;
  for (int frame = 0; frame < 20; ++frame)
    image = run.add(paint([](int x, int y) { return body(x, y) / 100; }));
  EXPECT_THAT(run.finding<int>("held_frames"), testing::AllOf(testing::Gt(0), testing::Lt(10)));
  EXPECT_LT(rms_difference(image, bright), 0.1);
}

TEST_P(Fluoro, SubtractionFollowsBreathingBehindAStillCollimator) {
  const xray::CarmOptions options{.matrix = {256, 256}, .motion_px = 4};
  CarmScene scene(stream(), "dsa", {}, options);
  scene.play(8);
  for (int frame = 8; frame < 32; ++frame) {
    scene.play(1);
    const auto shift_px = scene.run.finding<std::vector<double>>("mask_shift_px");
    EXPECT_NEAR(shift_px[0], scene.carm.phantom().shift_px(frame), 0.15) << "frame " << frame;
    EXPECT_NEAR(shift_px[1], scene.carm.phantom().shift_px(frame) / 2, 0.15) << "frame " << frame;
  }
}

TEST_P(Fluoro, TheRoadmapIsCompleteOnceTheAgentWashesOut) {
  CarmScene scene(stream(), "roadmap", {}, {.matrix = {256, 256}});
  scene.play(45);
  EXPECT_THAT(scene.run.finding<int>("map_frames"), testing::AllOf(testing::Gt(12), testing::Lt(28)));
}

TEST_P(Fluoro, GivesTheSameBitsEveryTime) {
  for (const char* protocol : {"fluoro", "roadmap"}) {
    const Assignments settings{{"equalization", "0.5"}};
    EXPECT_TRUE(CarmScene(stream(), protocol, settings).play(12) ==
                CarmScene(stream(), protocol, settings).play(12));
  }
}

TEST_P(Fluoro, SettingsThatDoNotFitAreNamed) {
  const std::tuple<const char*, Assignments, const char*> cases[] = {
      {"nlinv", {}, "nlinv takes k-space, but the input holds a detector's counts"},
      {"fluoro", {{"matrix", "64"}}, "crop and binning"},
      {"fluoro", {{"crop", "100,0,100,10"}}, "does not fit frames of 192 x 160"},
      {"fluoro", {{"lag", "0.1"}}, "pairs"},
      {"fluoro", {{"lag", "0.3,1,0.3,5"}}, "less than 0.5"},
      {"fluoro", {{"kernel", "1,2,3,4"}}, "odd sides"},
      {"fluoro", {{"row_kernel", "1,1"}}, "row_kernel has 2 weights"},
      {"fluoro", {{"window", "0.5,0.2"}}, "rising order"},
      {"fluoro", {{"shielded_columns", "200"}}, "only 192 columns"},
      {"fluoro", {{"lut", "0,2"}}, "each from 0 to 1"},
  };
  for (const auto& wrong : cases) {
    EXPECT_THAT(error_message<UsageError>([&] {
                  XrayRun(stream(), kPanel, std::get<0>(wrong), std::get<1>(wrong)).add(paint(body));
                }),
                HasSubstr(std::get<2>(wrong)));
  }
}

}  // namespace
}  // namespace tactus::protocols
