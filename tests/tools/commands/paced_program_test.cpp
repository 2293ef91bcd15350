// `tactus replay --pace` and `tactus bench preempt` from outside.
#include <nlohmann/json.hpp>

#include "program.hpp"

namespace tactus::tools {
namespace {

using Json = nlohmann::json;

class PacedProgram : public Program {
 protected:
  Json read(const std::string& name) const { return Json::parse(contents(folder / name)); }

  int frame_spans_in(const std::string& trace) const {
    const Json events = read(trace)["traceEvents"];
    return std::count_if(events.begin(), events.end(), [](const Json& event) {
      return event["ph"] == "X" && event["name"].get<std::string>().ends_with(": frame");
    });
  }
};

TEST_F(PacedProgram, GivesAReplaysImagesAtTheGivenPaceWithAReportAndATrace) {
  simulate("--frames 6 -o scan.h5");
  succeed("replay scan.h5 -o fast.h5");
  succeed(
      "replay scan.h5 -o paced.h5 --pace --set period_ms=40 --set deadline_ms=100000 --report r.json --trace "
      "t.json");
  EXPECT_EQ(image("paced.h5", 5), image("fast.h5", 5));
  EXPECT_EQ(read("r.json")["pace"]["on_time"], 6);
  EXPECT_GE(read("r.json")["total_ms"], 5 * 40);
  EXPECT_EQ(frame_spans_in("t.json"), 6);
}

TEST_F(PacedProgram, AnImpossiblePaceIsRefusedUnlessTheScanMayWait) {
  simulate("--frames 6 -o scan.h5");
  const std::string hurried = "replay scan.h5 -o out.h5 --pace --set period_ms=0.001 --report r.json";
  fail(hurried + " --set overrun=drop", 1, "% of the device's time");
  succeed(hurried);
  EXPECT_EQ(read("r.json")["pace"]["late"], 6);
  fail(hurried + " --set delay_ms=1", 2, "keep it below 0.064");
  fail("replay scan.h5 -o out.h5 --pace --trace scan.h5", 2, "would replace an input");
}

TEST_F(PacedProgram, ThePreemptionBenchmarkAccountsForEveryFrame) {
  const Outcome outcome = run("bench preempt --frames 3 --seconds 0 --json b.json --trace t.json");
  if (outcome.messages.find("is refused") != std::string::npos)
    GTEST_SKIP() << "too slow a machine: " << outcome.messages;
  ASSERT_EQ(outcome.status, 0) << outcome.messages;
  const Json rows = read("b.json")["results"];
  ASSERT_GE(rows.size(), 4);
  for (const Json& row : rows)
    EXPECT_EQ(row["on_time"].get<int>() + row["late"].get<int>() + row["dropped"].get<int>(), 3) << row;
  EXPECT_GT(frame_spans_in("t.json"), 3);
  fail("bench mri --trace t2.json", 2, "belong to tactus bench preempt");
}

}  // namespace
}  // namespace tactus::tools
