// Darks, flats and defects.
#include <gmock/gmock.h>

#include <fstream>

#include "io/detector/calibration_file.hpp"
#include "recon/xray/calibrator.hpp"
#include "support/error_message.hpp"
#include "support/on_each_device.hpp"
#include "support/scratch_folder.hpp"
#include "xray_scene.hpp"

namespace tactus::protocols {
namespace {

using io::Exposure;
using testing::HasSubstr;

class DetectorCalibration : public OnEachDevice {};
TACTUS_ON_EACH_DEVICE(DetectorCalibration);

Image uniform(double value) {
  return paint([=](int, int) { return value; });
}
Image ramp(double offset, double flat) {
  return paint([=](int x, int) { return offset + flat * (0.2 + 0.002 * x); });
}

TEST_P(DetectorCalibration, FindsThePhantomsDefectsAndLeavesOnlyQuantumNoise) {
  CarmScene scene(stream(), "xray-correct");
  const Image image = scene.play(1);
  const Image truth = scene.carm.phantom().truth(0);
  const auto& defects = scene.carm.phantom().defects();
  EXPECT_EQ(scene.run.finding<int>("defects"), kPanel.area() - std::count(defects.begin(), defects.end(), 0));
  const double quantum = std::sqrt(0.25 / xray::CarmOptions{}.photons);
  EXPECT_LT(rms_difference(image, truth), quantum);
  EXPECT_LT(rms_difference(image, truth, [&](int pixel) { return defects[pixel] != 0; }), 1.5 * quantum);
}

TEST_P(DetectorCalibration, FollowsAWarmingDetectorAndUndoesItsLag) {
  const xray::CarmOptions options{
      .matrix = kPanel, .photons = 1e6, .defect_share = 0, .lag_share = 0.2F, .warming_k = 0.5F};
  CarmScene corrected(stream(), "xray-correct", {{"lag", "0.2,3"}}, options);
  CarmScene lagging(stream(), "xray-correct", {}, options);
  const Image truth = corrected.carm.phantom().truth(13);
  EXPECT_LT(rms_difference(corrected.play(14), truth), 1e-3);
  EXPECT_GT(rms_difference(lagging.play(14), truth), 1.6e-3);
}

TEST_P(DetectorCalibration, TakesOneSlopeForAllPixelsFromItsSetting) {
  XrayRun run(stream(), kPanel, "xray-correct", {{"offset_per_kelvin", "10"}});
  run.add(uniform(100), Exposure::kDark, 20);
  run.add(uniform(1120), Exposure::kFlat, 22);
  EXPECT_LT(rms_difference(run.add(ramp(150, 1000), Exposure::kImage, 25), ramp(0, 1)), 1e-6);
}

TEST_P(DetectorCalibration, DarksBetweenImagesMoveTheOffsetAndKeepTheMask) {
  XrayRun run(stream(), kPanel, "dsa",
              {{"mask_frames", "1"}, {"match_dose", "false"}, {"mask_shift", "off"}});
  for (int dark = 0; dark < 8; ++dark) run.add(uniform(100), Exposure::kDark);
  run.add(uniform(1100), Exposure::kFlat);
  run.add(ramp(100, 1000));
  run.add(uniform(140), Exposure::kDark);
  EXPECT_LT(rms_difference(run.add(ramp(140, 800)), uniform(std::log(0.8 / 0.55) / std::log(1.25 / 0.55))),
            1e-3);
}

TEST_P(DetectorCalibration, DarksMayFollowFlatsThatWereAlreadyUsed) {
  XrayRun run(stream(), kPanel, "xray-correct");
  run.add(uniform(1100), Exposure::kFlat);
  run.add(ramp(100, 1000));
  run.add(uniform(100), Exposure::kDark);
  EXPECT_LT(rms_difference(run.add(ramp(100, 1000)), ramp(0, 1)), 1e-6);
}

TEST_P(DetectorCalibration, FlatsBelowTheDarksAreDefectsOrAnError) {
  XrayRun run(stream(), kPanel, "xray-correct");
  run.add(uniform(100), Exposure::kDark);
  run.add(paint([](int x, int y) { return x == 9 && y == 7 ? 50 : 1100; }), Exposure::kFlat);
  EXPECT_LT(rms_difference(run.add(ramp(100, 1000)), ramp(0, 1)), 1e-6);
  EXPECT_EQ(run.finding<int>("defects"), 1);
  run.add(paint([](int x, int) { return x < 144 ? 50 : 1100; }), Exposure::kFlat);
  EXPECT_THAT(error_message([&] { run.add(uniform(500)); }),
              HasSubstr("flats are no brighter than the darks in 75%"));
}

TEST_P(DetectorCalibration, BlankAndSaturatedDarksAndFlatsAreLeftOut) {
  XrayRun run(stream(), kPanel, "xray-correct");
  for (const double count : {16383, 100, 100, 0, 100}) run.add(uniform(count), Exposure::kDark);
  for (const double count : {100, 1100, 16383, 1100}) run.add(uniform(count), Exposure::kFlat);
  EXPECT_LT(rms_difference(run.add(ramp(100, 1000)), ramp(0, 1)), 1e-6);
  run.add(uniform(0), Exposure::kDark);
  EXPECT_LT(rms_difference(run.add(ramp(100, 1000)), ramp(0, 1)), 1e-6);
  EXPECT_EQ(run.finding<int>("dropped_darks_and_flats"), 5);
}

TEST(Calibrator, RefusesFlatsWithoutBeamOrWithTooMuch) {
  const auto refusal = [](double flat) {
    xray::Calibrator calibrator(xray::uncalibrated(kPanel, 4095), 4095);
    calibrator.add_dark(uniform(500), {});
    calibrator.add_flat(uniform(flat), {});
    return error_message([&] { calibrator.update(); });
  };
  EXPECT_THAT(refusal(501), HasSubstr("no brighter than the darks"));
  EXPECT_THAT(refusal(4095), HasSubstr("saturated"));
}

TEST_P(DetectorCalibration, DeadBordersAndCornersTakeTheirNeighbours) {
  const auto is_dead = [](int x, int y) {
    return x == 0 || y >= kPanel.height - 2 || x - y > kPanel.width - 8;
  };
  XrayRun run(stream(), kPanel, "xray-correct");
  run.add(paint([&](int x, int y) { return is_dead(x, y) ? 0 : 1000; }), Exposure::kFlat);
  const Image image = run.add(paint([&](int x, int y) { return is_dead(x, y) ? 0 : 400; }));
  EXPECT_LT(rms_difference(image, uniform(0.4)), 1e-6);
}

TEST(Calibrator, FindsFlickeringAndHotPixelsButNoUnevenAmplifier) {
  xray::Calibrator calibrator(xray::uncalibrated(kPanel, 1));
  for (int frame = 0; frame < 8; ++frame) {
    Image dark = paint([&](int x, int y) { return 500 + 150 * (x / 64) + (x + y + frame) % 3; });
    dark[1000] += frame % 2 * 200;
    dark[2000] += 3000;
    calibrator.add_dark(dark, {});
  }
  calibrator.add_flat(
      paint([](int x, int y) { return (y * kPanel.width + x == 2000 ? 8500 : 5500) + 150 * (x / 64); }), {});
  const Calibration& calibration = calibrator.update();
  EXPECT_EQ(calibration.count_defects(), 2);
  EXPECT_TRUE(calibration.defects[1000] != 0 && calibration.defects[2000] != 0);
}

TEST_P(DetectorCalibration, FilesBesideAProtocolFileAreFoundAndMustFit) {
  const ScratchFolder folder;
  Calibration calibration = xray::uncalibrated(kPanel, 1000);
  calibration.offset = uniform(100);
  io::write_calibration(folder / "panel.h5", calibration);
  std::ofstream(folder / "vendor.txt") << "row 5\n";
  std::ofstream(folder / "mine.toml")
      << "version = 1\nextends = 'xray-correct'\n[set]\ncalibration = 'panel.h5'\ndefect_map = 'vendor.txt'";
  Image counts = ramp(100, 1000);
  std::fill_n(counts.begin() + 5 * kPanel.width, kPanel.width, 0);
  EXPECT_LT(rms_difference(XrayRun(stream(), kPanel, folder / "mine.toml").add(counts), ramp(0, 1)), 1e-4);
  EXPECT_THAT(error_message([&] {
                XrayRun(stream(), Extent{160, 192}, folder / "mine.toml").add(counts);
              }),
              HasSubstr("panel.h5: this calibration is for 192 x 160 pixels, but the frames have 160 x 192"));
}

TEST_P(DetectorCalibration, AFrameOfAnotherSizeIsNamed) {
  XrayRun run(stream(), kPanel, "fluoro");
  run.add(ramp(0, 1));
  EXPECT_THAT(error_message([&] { run.add(Image(100)); }), HasSubstr("frame size changes mid-run"));
}

}  // namespace
}  // namespace tactus::protocols
