// Frames that take longer than they should, in virtual time.
#include <gmock/gmock.h>

#include <limits>
#include <random>

#include "sched/refusal.hpp"
#include "virtual_device.hpp"

namespace tactus::sched {
namespace {

constexpr DeviceDelays kGpuDelays{.window = 250us, .yielding = 50us, .time_slice = 5ms};
constexpr double kUnknownRatio = std::numeric_limits<double>::infinity();

TaskGraph divisible_frame(Duration cost, Duration deadline, double worst_case_ratio = 1) {
  TaskGraph graph = graph_of(idle_task("frame", cost, deadline));
  graph.is_frame = true;
  graph.tasks.front().is_divisible = true;
  graph.tasks.front().worst_case_ratio = worst_case_ratio;
  return graph;
}

/// The late frames of a scan that keeps to its cost, beside an admitted one whose frames often take up to 30
/// times theirs, and beside long frames and set-ups without a promise.
int late_beside_overruns(unsigned seed, const AgendaOptions& options, bool is_divisible) {
  std::mt19937 random(seed);
  VirtualDevice device(options);
  const ScanId steady = device.agenda.timetable().admit({"steady", 5ms, 3ms, 400us});
  const ScanId jumpy = device.agenda.timetable().admit({"jumpy", 7ms, 2ms, 400us});
  const double ratio = std::uniform_real_distribution(1.0, 30.0)(random);
  std::map<JobId, Duration> deadlines;
  const auto submit = [&](TaskGraph graph, std::optional<ScanId> scan, double pace) {
    graph.tasks.front().is_divisible = is_divisible;
    return device.submit(graph, scan, pace);
  };
  for (int ms = 0; ms < 200; ++ms, device.run_for(1ms)) {
    if (ms % 5 == 0) deadlines[submit(divisible_frame(400us, 3ms), steady, 1)] = device.elapsed + 3ms;
    if (ms % 7 == 0) submit(divisible_frame(400us, 2ms, ratio), jumpy, random() % 2 == 0 ? ratio : 1);
    if (random() % 40 != 0) continue;
    TaskGraph other = divisible_frame(100us, 1ms, kUnknownRatio);
    other.is_set_up = random() % 2 == 0;
    submit(other, other.is_set_up ? std::optional(jumpy) : std::nullopt, 200);
  }
  device.run_to_end();
  return static_cast<int>(std::ranges::count_if(
      deadlines, [&](const auto& frame) { return device.ends.at(frame.first) > frame.second; }));
}

TEST(IsolationTest, AScansOverrunsMakeNoOtherScanLate) {
  int late_without_pieces = 0;
  for (unsigned seed = 0; seed < 8; ++seed) {
    EXPECT_EQ(late_beside_overruns(seed, {.delays = kGpuDelays}, true), 0) << seed;
    EXPECT_EQ(late_beside_overruns(seed, {.delays = {0us, 50us, 50ms}, .divides_always = true}, true), 0)
        << seed;
    late_without_pieces += late_beside_overruns(seed, {.delays = kGpuDelays}, false);
  }
  EXPECT_GT(late_without_pieces, 50);
}

TEST(IsolationTest, AFrameStaysWholeWhileItsWorstCaseHarmsNobody) {
  VirtualDevice device({.delays = kGpuDelays});
  const auto kind_of_next = [&](std::optional<ScanId> scan, double ratio, double pace = 1) {
    const JobId frame = device.submit(divisible_frame(1ms, 30ms, ratio), scan, pace);
    device.run_for(30ms);
    return device.kinds.at(frame);
  };
  EXPECT_EQ(kind_of_next({}, kUnknownRatio), TaskKind::kCompute);
  const ScanId own = device.agenda.timetable().admit({"own", 30ms, 30ms, 1ms});
  EXPECT_EQ(kind_of_next(own, kUnknownRatio), TaskKind::kCompute);
  EXPECT_EQ(kind_of_next({}, 1), TaskKind::kYielding);

  device.agenda.timetable().admit({"other", 30ms, 30ms, 1ms});
  EXPECT_EQ(kind_of_next(own, 20), TaskKind::kYielding);
  EXPECT_EQ(kind_of_next(own, 7, 7), TaskKind::kCompute);
  EXPECT_EQ(kind_of_next(own, 7), TaskKind::kYielding) << "the frame before has overrun";
  EXPECT_EQ(kind_of_next(own, 7), TaskKind::kCompute);
}

TEST(IsolationTest, OnlyTheOthersDeadlinesLimitAScansWorstCase) {
  Timetable timetable(kGpuDelays);
  const ScanId tight = timetable.admit({"tight", 5ms, 2ms, 400us});
  const ScanId relaxed = timetable.admit({"relaxed", 33ms, 33ms, 400us});
  EXPECT_TRUE(timetable.bears_worst_case(tight, 8));
  EXPECT_FALSE(timetable.bears_worst_case(relaxed, 8));
}

TEST(IsolationTest, TheCostInPiecesCountsOnlyBesideAnotherScan) {
  Timetable timetable(kGpuDelays);
  timetable.admit({.name = "fast", .period = 1ms, .deadline = 2ms, .cost = 300us, .cost_in_pieces = 960us});
  EXPECT_THROW(timetable.admit({"slow", 100ms, 100ms, 100us}), Refusal);
}

TEST(IsolationTest, ABacklogOfOldFramesDelaysNeitherAnAdmittedScanNorANewcomer) {
  for (const bool is_admitted : {false, true}) {
    VirtualDevice device({.delays = {0us, 0us, 50ms}, .divides_always = true});
    const ScanId steady = device.agenda.timetable().admit({"steady", 10ms, 10ms, 1ms});
    std::optional<ScanId> behind;
    if (is_admitted) behind = device.agenda.timetable().admit({"behind", 10ms, 10ms, 4ms});
    TaskGraph old_frame = divisible_frame(4ms, 10ms);
    old_frame.release = device.now() - 10s;
    JobId latest = device.submit(old_frame, behind);
    const JobId frame = device.submit(divisible_frame(1ms, 10ms), steady);
    const JobId newcomer = device.submit(divisible_frame(1ms, 1s));
    for (; device.elapsed < 30ms; device.run_for(1ms)) {
      if (device.kinds.contains(latest)) latest = device.submit(old_frame, behind);
    }
    EXPECT_LE(device.ends.at(frame), 1ms);
    EXPECT_TRUE(is_admitted || device.ends.contains(newcomer));
  }
}

TEST(IsolationTest, AFrameThatNeverEndsKeepsNoOtherFromItsTurn) {
  for (const bool divides_always : {false, true}) {
    VirtualDevice device({.delays = kGpuDelays, .divides_always = divides_always});
    TaskGraph endless = divisible_frame(1ms, 1ms);
    if (!divides_always) endless.tasks.front().kind = TaskKind::kYielding;
    device.submit(endless, {}, 1e6);
    device.run_for(20ms);
    TaskGraph newcomer = divisible_frame(12ms, 1s);
    newcomer.tasks.front().kind = TaskKind::kYielding;
    const JobId set_up = device.submit(newcomer);
    device.run_for(30ms);
    EXPECT_TRUE(device.ends.contains(set_up));
  }
}

}  // namespace
}  // namespace tactus::sched
