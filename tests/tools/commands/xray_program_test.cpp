// The program from outside, on X-ray frames.
#include <nlohmann/json.hpp>

#include "io/detector_writer.hpp"
#include "program.hpp"
#include "tools/simulate/simulated_carm.hpp"

namespace tactus::tools {
namespace {

using testing::HasSubstr;

class XrayProgram : public Program {
 protected:
  /// The phantom's frames of one exposure, stored as another.
  void write(const std::string& name, io::Exposure wanted, io::Exposure stored_as, int side = 96) const {
    SimulatedCarm carm({.matrix = {side, side}});
    const auto writer = io::create_detector_writer(folder / name, carm.description());
    for (int index = 0; index < carm.calibration_frames() + 3; ++index) {
      io::DetectorFrame frame = carm.next();
      if (std::exchange(frame.exposure, stored_as) == wanted) writer->write(frame);
    }
    writer->finish();
  }
};

TEST_F(XrayProgram, ReplaysItsPhantomToEveryFormat) {
  succeed("phantom c-arm -o raw.h5 --truth truth.h5 --matrix 128 --frames 6");
  succeed("replay raw.h5 -o values.h5 --protocol xray-denoise");
  EXPECT_LT(error("values.h5", "truth.h5", 5), 0.03);

  const Outcome outcome = succeed(
      "replay raw.h5 -o out.h5 -o out.dcm -o out.tif -o out.gif -o f%d.png --set crop=0,0,128,64 --set "
      "binning=2 --set turn=90 --report report.json");
  EXPECT_THAT(outcome.messages, HasSubstr("fluoro, 32 x 64"));
  EXPECT_THAT(files(), testing::IsSupersetOf(
                           {folder / "out.dcm", folder / "out.tif", folder / "out.gif", folder / "f5.png"}));
  ISMRMRD::Image<std::uint16_t> greys;
  ISMRMRD::Dataset((folder / "out.h5").c_str(), "dataset", false).readImage("image_0", 5, greys);
  EXPECT_EQ(greys.getDataType(), ISMRMRD::ISMRMRD_USHORT);
  EXPECT_FLOAT_EQ(greys.getFieldOfViewX(), 100);
  EXPECT_FLOAT_EQ(greys.getFieldOfViewY(), 200);
  const auto report = nlohmann::json::parse(contents(folder / "report.json"));
  EXPECT_EQ(report["frames"], 6);
  EXPECT_EQ(report["series"][0]["darks"], 16);
  EXPECT_THAT(report["stages"].dump(), HasSubstr("enhancement + display"));
}

TEST_F(XrayProgram, ACalibrationFileStandsInForDarksAndFlats) {
  succeed("phantom c-arm -o all.h5 --matrix 96 --frames 3");
  write("darks.h5", io::Exposure::kDark, io::Exposure::kImage);
  write("flats.h5", io::Exposure::kFlat, io::Exposure::kImage);
  write("run.h5", io::Exposure::kImage, io::Exposure::kImage);
  EXPECT_THAT(succeed("calibrate all.h5 -o one.h5").messages, HasSubstr("16 darks and 16 flats of 96 x 96"));
  succeed("calibrate --dark darks.h5 --flat flats.h5 -o two.h5 --picture two.png");
  EXPECT_EQ(contents(folder / "one_defects.png"), contents(folder / "two.png"));
  succeed("replay all.h5 -o expected.h5 --protocol xray-correct");
  succeed("replay run.h5 -o out.h5 --protocol xray-correct --set calibration=two.h5");
  EXPECT_EQ(image("out.h5", 2), image("expected.h5", 2));

  // The picture of the defects is itself a defect map.
  const auto defects = [&](const std::string& line) {
    succeed(line + " -o out.h5 --report report.json");
    return nlohmann::json::parse(contents(folder / "report.json"))["series"][0]["defects"];
  };
  EXPECT_EQ(defects("replay run.h5 --set defect_map=two.png"), defects("replay all.h5"));
}

TEST_F(XrayProgram, NamesWhatIsWrongAndLeavesNothingBehind) {
  write("darks.h5", io::Exposure::kDark, io::Exposure::kDark);
  write("bright.h5", io::Exposure::kFlat, io::Exposure::kImage);
  write("small.h5", io::Exposure::kImage, io::Exposure::kImage, 64);
  succeed("calibrate darks.h5 -o panel.h5");
  fail("replay darks.h5 -o out.h5", 1, "only darks and flats");
  fail("replay small.h5 -o out.h5 --set calibration=panel.h5", 1,
       "is for 96 x 96 pixels, but the frames have 64 x 64");
  fail("replay small.h5 -o out.h5 --set defect_map=panel_defects.png", 1, "defect map is for 96 x 96");
  fail("replay bright.h5 -o panel.h5 --set calibration=panel.h5", 2, "would replace an input");
  fs::create_directory(folder / "frames");
  succeed("replay small.h5 -o frames/f%02d.png");
  fail("replay frames -o frames/f%02d.png", 2, "among the input's frames");
  fail("replay frames/f01.png -o frames/f%02d.png", 2, "would replace an input");
  fail("calibrate bright.h5 -o out.h5", 1, "marks no frame");
  fail("calibrate darks.h5 --flat small.h5 -o out.h5", 1, "has frames of 64 x 64");
  write("black.h5", io::Exposure::kDark, io::Exposure::kFlat);
  fail("calibrate black.h5 --dark bright.h5 -o out.h5", 1, "flats are no brighter than the darks");
  fail("phantom c-arm -o out.h5 --coils 4", 2, "belongs to `tactus phantom heart`");
}

}  // namespace
}  // namespace tactus::tools
