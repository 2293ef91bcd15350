// `tactus register` from outside.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "io/detector_writer.hpp"
#include "io/formats/picture/png_encoder.hpp"
#include "program.hpp"
#include "recon/registration/simulated_registration.hpp"

namespace tactus::tools {
namespace {

using nlohmann::json;
using registration::View;
using testing::HasSubstr;

constexpr Extent kMatrix{64, 56};

class RegisterProgram : public Program {
 protected:
  RegisterProgram() {
    write_volume("ct.mha", scene.ct.grid.origin);
    write_views();
    json views;
    const auto triple = [](const Millimetres& vector) { return json{vector.x, vector.y, vector.z}; };
    for (const View& view : scene.views) {
      views.push_back({{"source", triple(view.geometry.source)},
                       {"detector", triple(view.geometry.detector)},
                       {"u", triple(view.geometry.u)},
                       {"v", triple(view.geometry.v)}});
    }
    std::ofstream(folder / "g.json") << json{{"views", views}};
    std::ofstream(folder / "one.json") << json{{"views", json::array({views[0]})}};
  }

  void write_volume(const std::string& name, const Millimetres& origin) const {
    std::ofstream file(folder / name);
    file << fmt::format(
        "ObjectType = Image\nNDims = 3\nDimSize = 64 64 64\nElementSpacing = 4 4 4\nOffset = {} {} {}\n"
        "ElementType = MET_FLOAT\nElementDataFile = LOCAL\n",
        origin.x, origin.y, origin.z);
    file.write(reinterpret_cast<const char*>(scene.ct.values.data()), sizeof(float) * scene.ct.values.size());
  }

  /// From a detector whose stripes only its dark and its flat can remove.
  void write_views() const {
    io::ScanDescription scan;
    scan.matrix_x = kMatrix.width;
    scan.matrix_y = kMatrix.height;
    scan.detector.emplace();
    const auto writer = io::create_detector_writer(folder / "views.h5", scan);
    const auto expose = [&](io::Exposure exposure, const std::vector<float>& line_integrals) {
      std::vector<std::uint16_t> counts(kMatrix.area());
      for (int pixel = 0; pixel < kMatrix.area(); ++pixel)
        counts[pixel] =
            500 + 40 * (pixel % 5) + (30'000 + 4000 * (pixel % 4)) * std::exp(-line_integrals[pixel]);
      writer->write({{}, exposure, {}, counts});
    };
    expose(io::Exposure::kDark, std::vector<float>(kMatrix.area(), INFINITY));
    expose(io::Exposure::kFlat, std::vector<float>(kMatrix.area(), 0));
    for (const View& view : scene.views) expose(io::Exposure::kImage, view.line_integrals);
    writer->finish();
  }

  /// It hides the first `rows`.
  void write_mask(const std::string& name, Extent matrix, int rows) const {
    std::vector<std::byte> greys(matrix.area(), std::byte{255});
    std::fill_n(greys.begin(), rows * matrix.width, std::byte{0});
    std::ofstream(folder / name) << io::encode_png(name, matrix, greys);
  }

  static std::string command(const std::string& more, const std::string& volume = "ct.mha") {
    return fmt::format("register views.h5 --geometry g.json --volume {} -o pose.json --search local {}",
                       volume, more);
  }

  json report() const { return json::parse(contents(folder / "pose.json")); }
  Transform pose() const { return report()["matrix"].get<Transform>(); }

  registration::SimulatedRegistration scene{
      {.voxels_per_side = 64, .matrix = kMatrix, .angles_degrees = {0, 50, 100}}};
};

TEST_F(RegisterProgram, WritesThePoseAndAnOverlayAndStartsFromAPose) {
  EXPECT_THAT(succeed(command("")).messages, HasSubstr("Wrote pose.json and pose_overlay.png"));
  EXPECT_LT(scene.error_mm(pose()), 0.6);
  EXPECT_EQ(report()["version"], 1);
  EXPECT_EQ(report()["matrix"][3], json({0, 0, 0, 1}));
  EXPECT_EQ(report()["converged"], true);
  EXPECT_GT(report()["similarity"], 0.9);
  EXPECT_THAT(contents(folder / "pose_overlay.png"), testing::StartsWith("\x89PNG"));

  const int drrs = report()["drrs"];
  fs::rename(folder / "pose.json", folder / "start.json");
  succeed(command("--start start.json --candidates 1 --measure ncc --views 0,2 --picture p.png"));
  EXPECT_LT(scene.error_mm(pose()), 0.6);
  EXPECT_LT(report()["drrs"], drrs / 2);
  EXPECT_EQ(report()["measure"], "ncc");
  EXPECT_EQ(report()["views"][1]["view"], 2);
  EXPECT_THAT(files(), testing::Contains(folder / "p.png"));
}

TEST_F(RegisterProgram, FindsTheTruePoseOfTheHeadPhantom) {
  succeed("phantom head --matrix 64 -o head.h5");
  succeed("register head.h5 --geometry head_geometry.json --volume head_ct.mha -o pose.json");
  const auto truth = json::parse(contents(folder / "head_truth.json"))["matrix"].get<Transform>();
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 4; ++column)
      EXPECT_NEAR(pose()[row][column], truth[row][column], column == 3 ? 0.6 : 0.01);
  }
  EXPECT_GT(std::abs(truth[0][3]), 3);
  fail("phantom head -o head.h5 --coils 3", 2, "--coils");
}

TEST_F(RegisterProgram, CanStartWithTheVolumeAtTheIsocentreOrNowhere) {
  const Millimetres offset{10, -20, 700};
  write_volume("far.mha", scene.ct.grid.origin + offset);
  fail(command("", "far.mha"), 1, "no ray meets the volume, whose centre starts at (10, -20, 700) mm");
  succeed(command("--start centre", "far.mha"));
  EXPECT_LT(scene.error_mm(compose(pose(), rigid_motion({}, offset))), 0.6);
  succeed("register views.h5 --geometry g.json --volume far.mha -o pose.json");
  EXPECT_LT(scene.error_mm(compose(pose(), rigid_motion({}, offset))), 0.6);
}

TEST_F(RegisterProgram, APoorMatchFailsButIsWrittenAndAMaskMendsIt) {
  for (int row = 0; row < 12; row += 4)
    std::fill_n(&scene.views[2].line_integrals[row * kMatrix.width], 2 * kMatrix.width, 5.0F);
  write_views();
  const Outcome outcome = run(command("--views 1,2 --least-similarity 0.8"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.messages, HasSubstr("did not converge: the match is poor: view 2"));
  EXPECT_EQ(report()["converged"], false);
  EXPECT_THAT(files(), testing::Contains(folder / "pose_overlay.png"));

  write_mask("mask.png", kMatrix, 12);
  succeed(command("--views 1,2 --least-similarity 0.8 --mask mask.png"));
  EXPECT_LT(scene.error_mm(pose()), 1);
}

TEST_F(RegisterProgram, RefusesWhatDoesNotFit) {
  write_mask("small.png", {32, 32}, 1);
  write_mask("black.png", kMatrix, kMatrix.height);
  fail("register views.h5 --geometry one.json --volume ct.mha -o pose.json", 1,
       "has 1 views, but views.h5 has 3");
  fail(command("--views 3"), 1, "has no view 3");
  fail(command("--mask small.png"), 1, "32 x 32 pixels, but the views have 64 x 56");
  fail(command("--mask black.png --views 1"), 1, "view 1 is blank");
  fail(command("--views 1.5"), 2, "--views cannot be");
  fail(command("--measure mi"), 2, "give gc or ncc");
  fail(command("--mask black.png --picture black.png"), 2, "would replace an input");
  fail("register views.h5 -o pose.json", 2, "needs views, a volume and an output");
}

}  // namespace
}  // namespace tactus::tools
