// `tactus replay --pace` and `tactus bench preempt` from outside.
#include <nlohmann/json.hpp>

#include "program.hpp"
#include "tools/latency/stopwatch.hpp"

namespace tactus::tools {
namespace {

using nlohmann::json;

/// Returns the numbers that stand in `text` where `pattern` has a #, or none if it does not fit.
std::vector<double> numbers_in(const std::string& text, std::string_view pattern) {
  std::vector<double> numbers;
  std::size_t at = text.find(pattern.substr(0, pattern.find('#')));
  for (const char letter : pattern) {
    if (at >= text.size() || (letter != '#' && text[at] != letter)) return {};
    std::size_t length = 1;
    if (letter == '#') numbers.push_back(std::stod(text.substr(at), &length));
    at += length;
  }
  return numbers;
}

/// A slow machine may refuse the benchmark's scan, but only for a cost that it can have measured within
/// `run_ms`, and that really does not fit the period or the deadline. Costs are printed with three digits.
void expect_just_refusal(const Outcome& outcome, double run_ms) {
  SCOPED_TRACE(outcome.output + outcome.messages);
  const std::vector<double> pace = numbers_in(outcome.output, "A cardiac frame every #, due in #;");
  ASSERT_EQ(pace.size(), 2);
  const double period_ms = pace[0];
  const double deadline_ms = pace[1];
  if (const auto load = numbers_in(outcome.messages, "the scan is refused: # ms every"); !load.empty()) {
    EXPECT_GT(1.01 * load[0], 0.95 * period_ms);
    EXPECT_LT(load[0], 2 * run_ms);
    return;
  }
  const auto demand = numbers_in(outcome.messages, "the scan is refused: # x # ms for the scan + # ms");
  ASSERT_EQ(demand.size(), 3);
  const double needed_ms = demand[0] * demand[1] + demand[2];
  // Admission covers frames that come 4% early.
  EXPECT_GT(1.01 * needed_ms, deadline_ms + (demand[0] - 1) * 0.96 * period_ms);
  EXPECT_LT(demand[1] + demand[2], 2 * run_ms);
}

class PacedProgram : public Program {
 protected:
  json read(const std::string& name) const { return json::parse(contents(folder / name)); }

  int frame_spans_in(const std::string& trace) const {
    const json events = read(trace)["traceEvents"];
    return std::count_if(events.begin(), events.end(), [](const json& event) {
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

TEST_F(PacedProgram, APaceThatAnyMachineKeepsIsAdmitted) {
  simulate("--frames 1 -o scan.h5");
  succeed("replay scan.h5 -o out.h5 --pace --set overrun=drop --set period_ms=100000 --report r.json");
  EXPECT_EQ(read("r.json")["pace"]["on_time"], 1);
}

TEST_F(PacedProgram, ThePreemptionBenchmarkAccountsForEveryFrame) {
  fail("bench mri --trace t.json", 2, "belong to tactus bench preempt");
  const Stopwatch watch;
  const Outcome outcome = run("bench preempt --frames 3 --seconds 0 --json b.json --trace t.json");
  if (outcome.status == 1) return expect_just_refusal(outcome, watch.elapsed_ms());
  ASSERT_EQ(outcome.status, 0) << outcome.messages;
  const json rows = read("b.json")["results"];
  ASSERT_GE(rows.size(), 4);
  for (const json& row : rows)
    EXPECT_EQ(row["on_time"].get<int>() + row["late"].get<int>() + row["dropped"].get<int>(), 3) << row;
  EXPECT_GT(frame_spans_in("t.json"), 3);
}

}  // namespace
}  // namespace tactus::tools
