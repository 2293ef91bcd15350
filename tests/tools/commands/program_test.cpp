// The program from outside, on MRI data.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <thread>

#include "program.hpp"

namespace tactus::tools {
namespace {

using testing::HasSubstr;

TEST_F(Program, ReplaysItsPhantomAndReports) {
  simulate("-o raw.h5 --truth truth.h5 --frames 12 --delay 0.6,-0.3,0.1");
  const Outcome outcome =
      succeed("replay raw.h5 -o out.h5 -o out.gif -o out.png -o out.cfl --report report.json --devices cpu");
  EXPECT_THAT(outcome.messages, HasSubstr("nlinv, 64 x 64, on CPU"));
  EXPECT_EQ(outcome.output, "");
  EXPECT_LT(error("out.h5", "truth.h5", 11), 0.07);
  EXPECT_EQ(fs::file_size(folder / "out.cfl"), 12 * 64 * 64 * 8);
  EXPECT_THAT(contents(folder / "out.gif"), testing::StartsWith("GIF89a"));

  const auto report = nlohmann::json::parse(contents(folder / "report.json"));
  EXPECT_EQ(report["version"], 1);
  EXPECT_EQ(report["frames"], 12);
  EXPECT_EQ(report["series"][0]["prewhitened"], true);
  EXPECT_THAT(report["series"][0]["gradient_delay"].get<std::vector<double>>(),
              testing::Pointwise(testing::DoubleNear(0.02), {0.6, -0.3, 0.1}));
  std::vector<std::string> stages;
  for (const auto& stage : report["stages"]) {
    stages.push_back(stage["name"]);
    EXPECT_GT(stage["mean_ms"], 0);
  }
  EXPECT_THAT(stages, testing::ElementsAre("read", "upload", "coil compression", "gradient delay", "gridding",
                                           "nonlinear inversion", "magnitude", "download", "write"));
}

TEST_F(Program, ThePhantomsEventsShowInItsImagesWhereItsTableSays) {
  const std::string phantom = "phantom heart --matrix 48 --coils 1 --spokes 1 --frames 36 -o raw.h5 ";
  succeed(phantom + "--truth calm.h5");
  succeed(phantom +
          "--truth events.h5 --truth-table events.csv --catheter --ectopic 1 --bolus 5 --lesion 2,4");
  std::istringstream table(contents(folder / "events.csv"));
  std::vector<std::vector<std::string>> rows;
  for (std::string line; std::getline(table, line);) {
    std::istringstream cells(line);
    rows.emplace_back();
    for (std::string cell; std::getline(cells, cell, ',');) rows.back().push_back(cell);
  }
  ASSERT_EQ(rows.size(), 37);
  const auto number = [&](int frame, const std::string& column) {
    const std::string& cell = rows[frame + 1].at(std::ranges::find(rows[0], column) - rows[0].begin());
    return cell.empty() ? NAN : std::stod(cell);
  };
  for (const std::string spot : {"catheter", "lesion"}) {
    const auto pixel = 48 * std::lround(number(3, spot + "_y_px")) + std::lround(number(3, spot + "_x_px"));
    EXPECT_GT(image("events.h5", 3).at(pixel), 1.1 * image("calm.h5", 3).at(pixel)) << spot;
  }
  EXPECT_TRUE(std::isnan(number(1, "lesion_x_px")) && std::isnan(number(4, "lesion_x_px")));
  EXPECT_EQ(number(4, "bolus_right"), 0);
  EXPECT_NEAR(number(30, "bolus_right"), 1, 0.01);
  EXPECT_LT(number(35, "contraction"), 0.6);
  EXPECT_NEAR(number(0, "cavity_area_px2"), 39.3, 0.1);
}

TEST_F(Program, CflGivesTheImagesOfHdf5AndEveryRunTheSameBits) {
  simulate("-o raw.h5 --frames 4 --noise 0");
  simulate("-o raw.cfl --frames 4 --noise 0");
  succeed("replay raw.h5 -o first.h5");
  succeed("replay raw.h5 -o second.h5 --report timed.json");
  succeed("replay raw --trajectory raw_traj.cfl -o third.h5");
  EXPECT_TRUE(image("first.h5", 3) == image("second.h5", 3));
  EXPECT_LT(error("third.h5", "first.h5", 3), 1e-3);
}

TEST_F(Program, TheMatrixCanBeLoweredAndRaised) {
  simulate("-o raw.h5 --frames 6");
  succeed("phantom --plain --matrix 48 --coils 4 --frames 6 -o unused.h5 --truth truth.h5");
  succeed("replay raw.h5 -o out.h5 --set matrix=48");
  EXPECT_LT(error("out.h5", "truth.h5", 5), 0.12);
  succeed("replay raw.h5 -o out.h5 --set matrix=100");
  EXPECT_EQ(image("out.h5", 5).size(), 100 * 100);
}

TEST_F(Program, MistakesGetOneLineAndChangeNoFile) {
  simulate("-o raw.h5 --frames 8");
  simulate("-o pair.cfl --frames 1");
  const std::string raw = contents(folder / "raw.h5");
  std::ofstream(folder / "cut.h5") << raw.substr(0, raw.size() / 2);
  std::ofstream(folder / "text.h5") << "no scan";
  std::ofstream(folder / "old.h5") << "older result";
  fs::create_symlink("raw.h5", folder / "link.h5");
  const std::set<fs::path> before = files();

  struct Mistake {
    const char* line;
    int status;
    const char* cause;
  };
  for (const Mistake& mistake : std::vector<Mistake>{
           {"replay gone.h5 -o old.h5", 1, "gone.h5"},
           {"replay cut.h5 -o old.h5", 1, "truncated"},
           {"replay text.h5 -o old.h5", 1, "text.h5"},
           {"replay pair.cfl -o old.h5", 2, "--trajectory"},
           {"replay raw.h5 -o old.h5 --protocol cartesian", 1, "not Cartesian"},
           {"replay raw.h5 -o old.h5 --devices 99", 1, "GPU 99"},
           {"replay raw.h5 -o nowhere/out.h5", 1, "nowhere"},
           {"replay raw.h5 -o old.h5 --set alfa=1", 2, "did you mean 'alpha'"},
           {"replay raw.h5 -o old.h5 --set alpha", 2, "KEY=VALUE"},
           {"replay raw.h5 -o old.h5 --protocol best", 2, "unknown protocol 'best'"},
           {"replay raw.h5 -o old.h5 --devices gpu", 2, "unknown device"},
           {"replay raw.h5 -o old.h5 --fast", 2, "--fast"},
           {"replay raw.h5 -o out.avi", 2, ".gif"},
           {"replay raw.h5 -o link.h5", 2, "would replace an input"},
           {"replay pair --trajectory pair_traj.hdr -o pair_traj.cfl", 2, "would replace an input"},
           {"replay raw.h5 -o old.h5 --report ./old.h5", 2, "would replace another output"},
           {"replay raw.h5", 2, "needs an output"},
           {"replay -o old.h5", 2, "one input"},
           {"phantom -o old.h5 --coils 0", 2, "--coils cannot be '0'"},
           {"phantom -o old.h5 --noise 0.1 --rms-noise 0.1", 2, "give one of them"},
           {"phantom -o old.h5 --plain --subject 1", 2, "give one of them"},
           {"phantom -o old.h5 --lesion 9,3", 2, "such as 20,40"},
           {"phantom -o old.h5 --lesion 1.5,3", 2, "such as 20,40"},
           {"phantom -o old.h5 --ectopic 0", 2, "--ectopic cannot be '0'"},
           {"phantom -o old.h5 --truth-table old.h5", 2, "would replace another output"},
           {"phantom c-arm -o old.h5 --catheter", 2, "belongs to `tactus phantom heart`"},
           {"bench ct", 2, "unknown benchmark"},
           {"selftest nonsense", 2, "no test"},
           {"repaly", 2, "did you mean 'replay'"}}) {
    const Outcome outcome = run(mistake.line);
    EXPECT_EQ(outcome.status, mistake.status) << mistake.line;
    EXPECT_THAT(outcome.messages,
                testing::AllOf(testing::MatchesRegex("tactus: [^\n]*\n"), HasSubstr(mistake.cause)))
        << mistake.line;
  }
  EXPECT_EQ(files(), before);
  EXPECT_EQ(contents(folder / "old.h5"), "older result");
  EXPECT_TRUE(contents(folder / "raw.h5") == raw);
}

TEST_F(Program, AnInterruptedRunLeavesNothing) {
  simulate("-o raw.h5 --frames 400");
  const std::set<fs::path> before = files();
  for (const std::string slowly : {"--set cg_iterations=100", "--pace --set period_ms=1e6"}) {
    const Process process(folder.path(), split("replay raw.h5 -o out.h5 --devices cpu " + slowly));
    for (int waited = 0; files() == before && waited < 6000; ++waited)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    process.terminate();
    const Outcome outcome = process.wait();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.messages, HasSubstr("interrupted"));
    EXPECT_EQ(files(), before);
  }
}

TEST_F(Program, HelpListsTheSettingsOfAProtocol) {
  EXPECT_THAT(succeed("--help").output, HasSubstr("replay"));
  EXPECT_THAT(succeed("replay --help --protocol gridding").output, HasSubstr("window_frames = 5"));
}

TEST_F(Program, SelftestRunsTheNamedCases) {
  EXPECT_THAT(succeed("selftest GEMM clock --devices cpu").output, HasSubstr("2 passed, 0 failed"));
}

TEST_F(Program, BenchMeasuresEachProtocolOfACase) {
  const Outcome outcome = succeed("bench mri --case cardiac --seconds 0 --json bench.json");
  const auto results = nlohmann::json::parse(contents(folder / "bench.json"))["results"];
  ASSERT_GE(results.size(), 3);
  EXPECT_EQ(results[0]["protocol"], "nlinv");
  EXPECT_GT(results[0]["ms_per_frame"], 0);
  EXPECT_LT(results[0]["error"], 0.08);
  EXPECT_LT(results[0]["moving_error"], 0.125);
  // A sliding window is further behind, and loses more of the motion.
  EXPECT_EQ(results[2]["protocol"], "gridding");
  EXPECT_GT(results[2]["lag_frames"], 0.9);
  EXPECT_LT(results[0]["lag_frames"], 0.22);
  EXPECT_GT(results[0]["motion_share"], results[2]["motion_share"]);
  EXPECT_EQ(results[0].at("energy_per_frame_mj").is_null(),
            outcome.output.find("no counter") != std::string::npos);

  succeed("bench mri --case plain --seconds 0 --json bench.json");
  EXPECT_LT(nlohmann::json::parse(contents(folder / "bench.json"))["results"][0]["error"], 0.065);
}

}  // namespace
}  // namespace tactus::tools
