// Orders, streams, placement, preemption and memory, in virtual time.
#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <set>

#include "sched/policy/cost_table.hpp"
#include "sched/policy/placement.hpp"
#include "support/error_message.hpp"
#include "virtual_device.hpp"

namespace tactus::sched {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr int kTesla = 0;
constexpr int kQuadro = 1;

/// Table 1 of Membarth et al. (2012). Task n has the index n − 1.
TaskGraph matrix_example() {
  constexpr double kTeslaMs[] = {0.15, 0.70, 0.53, 0.15, 0.15, 0.70, 0.53, 0.60, 1.30};
  constexpr double kQuadroMs[] = {0.12, 1.70, 1.00, 0.12, 0.12, 1.70, 1.00, 1.10, 1.88};
  constexpr double kDeadlinesMs[] = {1, 3, 5, 7, 2, 4, 6, 8, 9};
  constexpr int kPriorities[] = {9, 6, 5, 8, 7, 4, 3, 2, 1};
  TaskGraph graph;
  for (int index = 0; index < 9; ++index) {
    const bool copies = index == 1 || index == 5 || index == 8;
    Task task = idle_task(std::string("v").append(std::to_string(index + 1)), from_ms(kTeslaMs[index]),
                          from_ms(kDeadlinesMs[index]), copies ? TaskKind::kCopy : TaskKind::kCompute);
    task.costs.push_back(from_ms(kQuadroMs[index]));
    task.priority = kPriorities[index];
    graph.add(task);
  }
  graph.edges = {{0, 1}, {1, 2}, {2, 7}, {4, 5}, {5, 6}, {6, 7}, {3, 7}, {7, 8}};
  return graph;
}

TaskGraph registration_example() {
  Task task = idle_task("registration", from_ms(2107.8), {}, TaskKind::kYielding);
  task.costs.push_back(from_ms(22199.4));
  return graph_of(task);
}

/// Counted from 1.
std::vector<int> issue_order(const TaskGraph& graph, Policy policy) {
  VirtualDevice device({.policy = policy});
  device.submit(graph);
  device.run_to_end();
  for (int& task : device.issued_tasks) ++task;
  return device.issued_tasks;
}

TEST(PolicyTest, ThePapersExampleRunsInItsOrder) {
  EXPECT_THAT(issue_order(matrix_example(), Policy::kLatestDeadlineFirst),
              ElementsAre(1, 5, 2, 6, 3, 7, 4, 8, 9));
  EXPECT_THAT(issue_order(matrix_example(), Policy::kEarliestDeadlineFirst),
              ElementsAre(1, 5, 2, 6, 3, 7, 4, 8, 9));
  EXPECT_THAT(issue_order(matrix_example(), Policy::kFixedPriority), ElementsAre(1, 4, 5, 2, 3, 6, 7, 8, 9));
  EXPECT_THAT(issue_order(matrix_example(), Policy::kFifo), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9));
}

TEST(PolicyTest, ThePapersExampleGetsItsStreamsAndEvents) {
  const TaskOrder order = order_tasks(matrix_example(), Policy::kLatestDeadlineFirst);
  std::map<int, std::set<int>> streams;
  std::set<std::pair<int, int>> events;
  for (const OrderedTask& step : order) {
    streams[step.stream].insert(step.task + 1);
    for (const int earlier : step.waits_for) events.emplace(order[earlier].task + 1, step.task + 1);
  }
  EXPECT_EQ(streams, (std::map<int, std::set<int>>{{0, {1, 2, 3}}, {1, {5, 6, 7}}, {2, {4}}, {3, {8, 9}}}));
  EXPECT_EQ(events, (std::set<std::pair<int, int>>{{3, 8}, {4, 8}, {7, 8}}));
}

TEST(PolicyTest, ACopyOverlapsTheOtherBranchsComputation) {
  VirtualDevice device({.delays = {.window = 1ms}});
  device.submit(matrix_example());
  device.run_to_end();
  std::map<int, Duration> begins;
  for (const auto& execution : device.executions) begins[execution.task + 1] = execution.begin;
  EXPECT_EQ(begins[3], begins[6]);
  EXPECT_EQ(device.elapsed, 4810us - 530us - 150us);  // v3 hides behind v6, and v5 behind v2
}

std::vector<int> placements(const TaskGraph& graph, const std::vector<int>& kinds_of_card) {
  std::vector<VirtualDevice> devices;
  devices.reserve(kinds_of_card.size());
  for (const int kind : kinds_of_card) devices.emplace_back(AgendaOptions{}, kind);
  std::vector<int> chosen;
  for (int job = 0; job < 2; ++job) {
    chosen.push_back(place(std::ssize(devices), [&](int index) {
      return devices[index].agenda.added_response_time(devices[index].request(graph), devices[index].now());
    }));
    devices[chosen.back()].submit(graph);
  }
  return chosen;
}

TEST(PolicyTest, ThePapersJobsGoToItsCards) {
  EXPECT_THAT(placements(matrix_example(), {kTesla, kQuadro}), ElementsAre(0, 1));
  EXPECT_THAT(placements(matrix_example(), {kQuadro, kTesla}), ElementsAre(1, 0));
  EXPECT_THAT(placements(registration_example(), {kTesla, kQuadro}), ElementsAre(0, 0));
  EXPECT_THAT(placements(registration_example(), {kQuadro, kTesla, kTesla}), ElementsAre(1, 2));
}

TEST(PolicyTest, PlacementCountsTheJobsThatWouldBeDelayedAndTheScans) {
  VirtualDevice device;
  device.submit(graph_of(idle_task("long", 100ms, {}, TaskKind::kYielding)));
  device.run_for(40ms);
  const auto added = [&](const Task& task) {
    return device.agenda.added_response_time(device.request(graph_of(task)), device.now());
  };
  EXPECT_EQ(added(idle_task("patient", 3ms)), 60ms + 3ms);
  EXPECT_EQ(added(idle_task("urgent", 3ms, 10ms)), 3ms + 3ms);
  device.agenda.timetable().admit({"scan", 10ms, 10ms, 5ms});
  EXPECT_EQ(added(idle_task("patient", 3ms)), 2 * 63ms);
}

TaskGraph random_graph(std::mt19937& random, int tasks) {
  TaskGraph graph;
  std::vector<int> rank(tasks);
  std::iota(rank.begin(), rank.end(), 0);
  std::shuffle(rank.begin(), rank.end(), random);
  for (int task = 0; task < tasks; ++task) {
    graph.add(
        idle_task("", (1 + random() % 9) * VirtualDevice::kTick, (1 + random() % 40) * VirtualDevice::kTick));
    for (int before = 0; before < task; ++before) {
      if (random() % 3 == 0) graph.edges.emplace_back(rank[before], rank[task]);
    }
  }
  return graph;
}

Duration least_lateness(const TaskGraph& graph) {
  std::vector<int> order(graph.tasks.size());
  std::iota(order.begin(), order.end(), 0);
  Duration least = Duration::max();
  do {
    std::vector<Duration> ends(order.size());
    Duration time{};
    Duration lateness = Duration::min();
    for (const int task : order) {
      ends[task] = time += graph.tasks[task].costs[0];
      lateness = std::max(lateness, time - *graph.tasks[task].deadline);
    }
    const auto holds = [&](const auto& edge) { return ends[edge.first] < ends[edge.second]; };
    if (std::all_of(graph.edges.begin(), graph.edges.end(), holds)) least = std::min(least, lateness);
  } while (std::next_permutation(order.begin(), order.end()));
  return least;
}

Duration lateness(const std::vector<TaskGraph>& graphs, Policy policy) {
  VirtualDevice device({.policy = policy});
  for (const TaskGraph& graph : graphs) device.submit(graph);
  device.run_to_end();
  Duration worst = Duration::min();
  for (const auto& run : device.executions)
    worst = std::max(worst, run.end - *graphs[run.job - 1].tasks[run.task].deadline);
  return worst;
}

TEST(PolicyTest, LatestDeadlineFirstEqualsBruteForceAlsoWhenGraphsAreMerged) {
  std::mt19937 random(1);
  int lost_by_earliest_first = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const int split = 1 + trial % 6;
    const std::vector graphs{random_graph(random, split), random_graph(random, 7 - split)};
    TaskGraph both = graphs[0];
    for (const Task& task : graphs[1].tasks) both.add(task);
    for (const auto& [before, after] : graphs[1].edges)
      both.edges.emplace_back(split + before, split + after);

    const Duration best = least_lateness(both);
    ASSERT_EQ(lateness({both}, Policy::kLatestDeadlineFirst), best) << trial;
    ASSERT_EQ(lateness(graphs, Policy::kLatestDeadlineFirst), best) << trial;
    lost_by_earliest_first += lateness(graphs, Policy::kEarliestDeadlineFirst) > best;
  }
  EXPECT_GT(lost_by_earliest_first, 30);
}

TEST(PolicyTest, StreamsAndEventsAloneKeepEveryDependency) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 100; ++trial) {
    TaskGraph graph = random_graph(random, 2 + trial % 24);
    for (Task& task : graph.tasks) task.kind = static_cast<TaskKind>(random() % 5 / 2);
    VirtualDevice device({.policy = static_cast<Policy>(trial % 4), .delays = {.window = 1s}});
    device.submit(graph);
    device.run_to_end();
    std::map<int, VirtualDevice::Execution> runs;
    for (const auto& run : device.executions) runs.emplace(run.task, run);
    ASSERT_EQ(runs.size(), graph.tasks.size());
    for (const auto& [before, after] : graph.edges)
      ASSERT_LE(runs.at(before).end, runs.at(after).begin) << trial;
  }
}

TEST(PolicyTest, TheWindowBoundsHowLongANewGraphWaits) {
  TaskGraph chain;
  for (int task = 0; task < 100; ++task)
    chain.add(idle_task("", 100us), std::vector(task > 0 ? 1 : 0, task - 1));
  const auto response = [&](Policy policy, Duration window) {
    VirtualDevice device({.policy = policy, .delays = {.window = window}});
    const JobId old = device.submit(chain);
    device.run_for(2010us);
    const JobId urgent = device.submit(graph_of(idle_task("", 100us, 1ms)));
    device.run_to_end();
    EXPECT_EQ(std::max(device.ends[old], device.ends[urgent]), 10100us) << "the device was idle";
    return device.ends[urgent] - 2010us;
  };
  EXPECT_EQ(response(Policy::kLatestDeadlineFirst, 0us), 90us + 100us);
  EXPECT_EQ(response(Policy::kLatestDeadlineFirst, 1ms), 990us + 100us);
  EXPECT_EQ(response(Policy::kFifo, 0us), 7990us + 100us);
}

TEST(PolicyTest, AnUrgentTaskPreemptsAYieldingOneWhichLosesNoWork) {
  VirtualDevice device({.delays = {.yielding = 50us}});
  const JobId job = device.submit(registration_example());
  for (int frame = 0; frame < 20; ++frame) {
    device.run_for(40ms);
    const Duration release = device.elapsed;
    const JobId urgent = device.submit(graph_of(idle_task("", 2ms, 5ms)));
    device.run_for(5ms);
    EXPECT_EQ(device.ends.at(urgent) - release, 2050us);
  }
  device.run_to_end();
  EXPECT_EQ(device.preemptions, 20);
  EXPECT_EQ(device.ends[job], from_ms(2107.8) + 20 * 2050us);
}

TaskGraph job_of(std::size_t mebibytes, Duration cost, std::optional<Duration> deadline = {}) {
  TaskGraph graph = graph_of(idle_task("", cost, deadline, TaskKind::kYielding));
  graph.memory_bytes = mebibytes << 20;
  return graph;
}

TEST(PolicyTest, AJobThatDoesNotFitWaitsOrIsRefused) {
  VirtualDevice device({.memory_bytes = 100 << 20, .job_memory_share = 0.75});
  const JobId first = device.submit(job_of(50, 10ms));
  device.run_for(1ms);
  const JobId large = device.submit(job_of(30, 1ms, 1ms));
  const JobId small = device.submit(job_of(25, 1ms, 2ms));
  device.run_to_end();
  EXPECT_THAT((std::vector{device.ends[small], device.ends[first], device.ends[large]}),
              ElementsAre(2ms, 11ms, 12ms));
  EXPECT_THAT(error_message<Refusal>([&] { device.submit(job_of(76, 1ms)); }),
              AllOf(HasSubstr("76.0 MiB"), HasSubstr("75.0 of the device's 100.0")));
}

TEST(PolicyTest, JobsLeaveMemoryForAScanAndWaitForWhatItHolds) {
  VirtualDevice device({.memory_bytes = 100 << 20, .job_memory_share = 0.75});
  device.submit(job_of(75, 1ms));
  device.run_for(100us);
  MemoryBudget& memory = device.agenda.memory();
  memory.take_for_scan(25 << 20);
  EXPECT_THAT(error_message<Refusal>([&] { memory.take_for_scan(1 << 20); }),
              HasSubstr("hold 25.0 and jobs 75.0"));
  device.run_to_end();
  memory.take_for_scan(25 << 20);
  const JobId waiting = device.submit(job_of(60, 1ms));
  device.run_for(10ms);
  EXPECT_FALSE(device.ends.contains(waiting));
  memory.return_from_scan(25 << 20);
  device.run_for(1ms);
  EXPECT_TRUE(device.ends.contains(waiting));
}

TEST(PolicyTest, AFaultyGraphIsExplained) {
  const auto message = [](const std::function<void(TaskGraph&)>& spoil) {
    TaskGraph graph = matrix_example();
    spoil(graph);
    return error_message([&] { order_tasks(graph, Policy::kLatestDeadlineFirst); });
  };
  EXPECT_THAT(message([](TaskGraph& graph) { graph.edges.emplace_back(6, 4); }),
              HasSubstr("cycle: 'v5' waits for 'v7' waits for 'v6' waits for 'v5'"));
  EXPECT_THAT(message([](TaskGraph& graph) { graph.edges.emplace_back(8, 8); }),
              HasSubstr("cycle: 'v9' waits for 'v9'"));
  EXPECT_THAT(message([](TaskGraph& graph) { graph.edges.emplace_back(0, 9); }),
              HasSubstr("to task 9, but there are 9"));
  EXPECT_THAT(message([](TaskGraph& graph) { graph.tasks[2].run = nullptr; }),
              HasSubstr("'v3' has nothing to run"));
  EXPECT_THAT(message([](TaskGraph& graph) { graph.tasks[2].work = 0; }), HasSubstr("work above 0"));
}

TEST(PolicyTest, CostsFollowTheLatestRunsButNotOneSlowRun) {
  CostTable costs;
  const CostTable::Key key{"scan", "frame"};
  EXPECT_EQ(costs.estimate(key, 1), std::nullopt);
  costs.record(key, 1, 9ms);
  for (int run = 0; run < 5; ++run) costs.record(key, 2, 2ms);
  EXPECT_EQ(costs.estimate(key, 3), 3ms);
  for (int run = 0; run < 4; ++run) costs.record(key, 1, 2ms);
  EXPECT_EQ(costs.estimate(key, 1), 2ms);
  for (int run = 0; run < 32; ++run) costs.record(key, 1, 500us);
  EXPECT_EQ(costs.estimate(key, 1), 500us);
}

}  // namespace
}  // namespace tactus::sched
