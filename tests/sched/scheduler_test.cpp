// The scheduler with real threads. ThreadSanitizer runs these too.
#include "sched/scheduler.hpp"

#include <gmock/gmock.h>
#include <sched.h>

#include <atomic>
#include <latch>
#include <numeric>

#include "kernels/buffer.hpp"
#include "kernels/fill.hpp"
#include "kernels/yielding_map.hpp"
#include "lagging_stream.hpp"
#include "support/error_message.hpp"

namespace tactus::sched {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;

void do_nothing(TaskContext& /*context*/) {}

TaskGraph single(std::string name, Task task) {
  return {.name = std::move(name), .tasks = {std::move(task)}};
}

TaskGraph urgent_frame() { return single("frame", {.name = "work", .run = do_nothing, .deadline = 10s}); }

/// Gives way until it is cancelled.
TaskGraph endless(std::latch& has_begun, std::size_t memory_bytes = 0) {
  const auto run = [&has_begun](TaskContext& context) {
    context.report_progress(0.25);
    has_begun.count_down();
    for (;;) context.stream().in_gap(1us, [] { std::this_thread::sleep_for(100us); });
  };
  TaskGraph graph = single("endless", {.name = "loop", .run = run, .kind = TaskKind::kYielding});
  graph.memory_bytes = memory_bytes;
  return graph;
}

class SchedulerTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "Gpu") {
      if (usable_gpus().empty()) GTEST_SKIP() << "no usable GPU";
      device = usable_gpus().front();
    } else if (GetParam() == "Lagging") {
      options.open_stream = LaggingStream::open;
      options.window = 1ms;
    }
  }

  Device device;
  SchedulerOptions options;
};

#ifdef __SANITIZE_THREAD__
constexpr std::array kBackEnds{"Cpu", "Lagging"};
#else
constexpr std::array kBackEnds{"Cpu", "Lagging", "Gpu"};
#endif
INSTANTIATE_TEST_SUITE_P(, SchedulerTest,
                         testing::ValuesIn(std::vector<std::string>(kBackEnds.begin(), kBackEnds.end())),
                         [](const auto& back_end) { return back_end.param; });

/// Each task copies a row of ones from its predecessor, and the last gathers a byte of every row. A task that
/// runs too early passes zeros on.
TaskGraph gossip(std::mt19937& random, int tasks, std::uint8_t* knowledge) {
  TaskGraph graph{.name = "gossip"};
  for (int task = 0; task < tasks; ++task) {
    const int parent = task == 0 ? -1 : static_cast<int>(random() % task);
    std::vector<int> after;
    if (task + 1 == tasks) {
      after.resize(task);
      std::iota(after.begin(), after.end(), 0);
    } else if (parent >= 0) {
      after = {parent};
    }
    const auto run = [=](TaskContext& context) {
      if (after.empty()) context.stream().fill(knowledge + task * tasks, 1, tasks);
      for (const int before : after) {
        const bool gathers = task + 1 == tasks;
        context.stream().copy(knowledge + task * tasks + (gathers ? before : 0), knowledge + before * tasks,
                              gathers ? 1 : tasks);
      }
    };
    graph.add({.name = "tell",
               .run = run,
               .kind = static_cast<TaskKind>(random() % 9 / 4),
               .priority = static_cast<int>(random() % 5),
               .deadline = from_ms(random() % 20)},
              after);
  }
  return graph;
}

TEST_P(SchedulerTest, GraphsFromManyThreadsKeepTheirDependencies) {
  constexpr int kTasks = 14;
  for (const Policy policy : {Policy::kLatestDeadlineFirst, Policy::kEarliestDeadlineFirst,
                              Policy::kFixedPriority, Policy::kFifo}) {
    options.policy = policy;
    Scheduler scheduler({device, device}, options);
    std::vector<std::jthread> clients;
    clients.reserve(4);
    for (unsigned seed = 0; seed < 4; ++seed) {
      clients.emplace_back([&, seed] {
        std::mt19937 random(seed);
        const auto stream = Stream::open(device);
        for (int round = 0; round < 6; ++round) {
          const Buffer<std::uint8_t> knowledge(*stream, kTasks * kTasks);
          stream->synchronize();
          const TaskGraph graph = gossip(random, kTasks, knowledge.data());
          EXPECT_EQ((round % 2 == 0 ? scheduler.submit(graph) : scheduler.issue(graph)).wait().state,
                    JobState::kDone);
          EXPECT_THAT(download(*stream, knowledge.data() + (kTasks - 1) * kTasks, kTasks - 1), Each(1));
        }
      });
    }
  }
}

TEST_P(SchedulerTest, APreemptedJobGivesTheUndisturbedResult) {
  constexpr int kCount = 100'003;
  Scheduler scheduler({device}, options);
  std::atomic<bool> may_end = false;
  int rounds = 0;
  std::vector<float> sums;
  const auto count = [&](TaskContext& context) {
    const Buffer<float> values(context.stream(), kCount);
    context.stream().synchronize();
    for (; !may_end; ++rounds) yielding_map(context.stream(), kCount, Add{1, values.data()});
    sums = download(context.stream(), values);
  };
  TaskGraph graph = single("job", {.name = "count", .run = count, .kind = TaskKind::kYielding});
  graph.memory_bytes = kCount * sizeof(float);
  const Job job = scheduler.submit(graph);
  while (job.status().preemptions < 100 && !job.wait_for(300us)) scheduler.issue(urgent_frame()).get();
  may_end = true;
  job.get();
  EXPECT_GT(rounds, 0);
  EXPECT_EQ(std::count(sums.begin(), sums.end(), static_cast<float>(rounds)), kCount);
}

TEST_P(SchedulerTest, APreemptedJobStandsStillWhileTheFrameRuns) {
  Scheduler scheduler({device}, options);
  std::atomic<long> slices = 0;
  const auto run = [&](TaskContext& context) {
    for (;;) context.stream().in_gap(1us, [&] { ++slices; });
  };
  const Job job = scheduler.submit(single("job", {.run = run, .kind = TaskKind::kYielding}));
  const auto await_slices = [&](long count) {
    while (slices < count) std::this_thread::yield();
  };
  await_slices(10);
  TaskGraph frame = urgent_frame();
  frame.tasks[0].run = [&](TaskContext& /*context*/) {
    const long before = slices;
    std::this_thread::sleep_for(30ms);
    EXPECT_LE(slices, before + 1);
  };
  scheduler.issue(frame).get();
  await_slices(slices + 10);
  job.cancel();
  EXPECT_EQ(job.wait().preemptions, 1);
}

TEST_P(SchedulerTest, UnderFifoAFrameWaitsForTheJobBeforeIt) {
  options.policy = Policy::kFifo;
  Scheduler scheduler({device}, options);
  std::latch has_begun(1);
  const Job job = scheduler.submit(endless(has_begun));
  const Job frame = scheduler.submit(urgent_frame());
  EXPECT_FALSE(frame.wait_for(30ms));
  job.cancel();
  EXPECT_EQ(frame.wait().state, JobState::kDone);
}

TEST_P(SchedulerTest, JobsReportProgressAndCanBeCancelledAtAnyStage) {
  options.memory_bytes = 1000;
  Scheduler scheduler({device}, options);
  std::latch has_begun(1);
  const Job running = scheduler.submit(endless(has_begun, 700));
  has_begun.wait();
  EXPECT_EQ(running.status().state, JobState::kRunning);
  EXPECT_EQ(running.status().progress, 0.25);

  TaskGraph needy = urgent_frame();
  needy.memory_bytes = 100;
  const Job cancelled = scheduler.submit(needy);
  const Job patient = scheduler.submit(needy);
  std::jthread caller(
      [&](const std::stop_token& stop) { EXPECT_THROW(scheduler.issue(needy, stop).get(), Cancelled); });
  EXPECT_FALSE(patient.wait_for(20ms));
  caller = {};
  cancelled.cancel();
  EXPECT_EQ(cancelled.wait().state, JobState::kCancelled);
  EXPECT_EQ(cancelled.status().started, std::nullopt);

  running.cancel();
  EXPECT_THROW(running.get(), Cancelled);
  EXPECT_EQ(patient.wait().progress, 1);
  patient.cancel();
  EXPECT_EQ(patient.status().state, JobState::kDone);
}

TEST_P(SchedulerTest, AFaultyJobFailsAlone) {
  options.memory_bytes = 4 << 20;
  Scheduler scheduler({device}, options);
  std::latch has_begun(1);
  const Job bystander = scheduler.submit(endless(has_begun));
  const auto error_of = [&](TaskGraph graph) {
    for (Task& task : graph.tasks) task.deadline = 1s;
    const JobStatus status = scheduler.submit(std::move(graph)).wait();
    EXPECT_EQ(status.state, JobState::kFailed);
    return status.error;
  };

  TaskGraph cyclic = single("ring", {.name = "a", .run = do_nothing});
  cyclic.edges.emplace_back(cyclic.add({.name = "b", .run = do_nothing}, {0}), 0);
  EXPECT_EQ(error_of(cyclic), "ring: failed: the tasks form a cycle: 'a' waits for 'b' waits for 'a'");

  for (const TaskKind kind : {TaskKind::kCompute, TaskKind::kYielding}) {
    TaskGraph throwing = single(
        "job",
        {.name = "first", .run = [](TaskContext&) { throw std::range_error("no good"); }, .kind = kind});
    throwing.add({.run = [](TaskContext&) { ADD_FAILURE() << "its predecessor has failed"; }}, {0});
    EXPECT_EQ(error_of(throwing), "job: the task 'first' failed: no good");
    throwing.tasks[0].deadline = 1s;
    EXPECT_THROW(scheduler.issue(throwing).get(), std::range_error);
  }

  TaskGraph greedy = single(
      "job", {.run = [](TaskContext& context) { context.stream().allocate(2000, Residence::kDevice); }});
  greedy.memory_bytes = 1999;
  EXPECT_THAT(error_of(greedy), AllOf(HasSubstr("2000 bytes"), HasSubstr("memory_bytes is 1999")));
  greedy.memory_bytes = 4 << 20;
  EXPECT_THAT(error_of(greedy), HasSubstr("needs 4.0 MiB, but jobs may have 3.0"));
  EXPECT_THAT(error_of({.tasks = {{.run = do_nothing}}, .device = 1}), HasSubstr("no device 1"));
  EXPECT_THAT(error_of(single("", {.run = do_nothing, .costs = {1ms, 1ms}})),
              HasSubstr("2 costs for 1 devices"));

  has_begun.wait();
  EXPECT_EQ(bystander.status().state, JobState::kRunning);
  EXPECT_EQ(scheduler.submit(urgent_frame()).wait().state, JobState::kDone);
  EXPECT_EQ(scheduler.submit({}).wait().state, JobState::kDone);
}

TEST_P(SchedulerTest, TheEndOfTheSchedulerCancelsItsJobsWhoseHandlesLiveOn) {
  options.most_jobs = 2;
  std::latch has_begun(1);
  std::latch is_never_reached(1);
  std::vector<Job> jobs;
  std::shared_ptr<const Reservation> scan;
  {
    Scheduler scheduler({device}, options);
    scan = scheduler.admit(0, {"scan", 1s, 1s, 1ms});
    jobs = {scheduler.submit(endless(has_begun)), scheduler.submit(endless(is_never_reached))};
    EXPECT_THAT(scheduler.submit(urgent_frame()).status().error, HasSubstr("2 jobs are unfinished"));
    has_begun.wait();
  }
  for (const Job& job : jobs) EXPECT_EQ(job.status().state, JobState::kCancelled);
}

TEST_P(SchedulerTest, WarmUpFindsTheFasterDevice) {
  Scheduler scheduler({device, device}, options);
  const auto run = [](TaskContext& context) {
    std::this_thread::sleep_for(context.device() == 0 ? 300ms : 1ms);
  };
  const TaskGraph graph = single("job", {.name = "uneven", .run = run, .kind = TaskKind::kYielding});
  EXPECT_EQ(scheduler.cost(graph, 0, 0), std::nullopt);
  scheduler.warm_up(graph, 2);
  EXPECT_GE(scheduler.cost(graph, 0, 0), 300ms);
  EXPECT_EQ(scheduler.submit(graph).wait().device, 1);

  const auto scan = scheduler.admit(0, {"scan", 10ms, 10ms, 1ms});
  EXPECT_THAT(
      error_message<Refusal>([&] { scheduler.warm_up(single("job", {.name = "long", .run = run}), 1); }),
      HasSubstr("the scans on the device can wait"));
}

TEST_P(SchedulerTest, AColdRunDoesNotBarATaskFromTheGapsForGood) {
  Scheduler scheduler({device}, options);
  Duration time = 300ms;
  const TaskGraph graph = single("scan", {.run = [&](TaskContext&) { std::this_thread::sleep_for(time); }});
  scheduler.issue(graph).get();
  time = {};
  const auto scan = scheduler.admit(0, {"admitted", 200ms, 200ms, 1ms});
  for (int run = 0; run < 3; ++run) ASSERT_TRUE(scheduler.submit(graph).wait_for(60s));
}

TEST_P(SchedulerTest, ASliceThatFitsNoGapFailsItsJob) {
  Scheduler scheduler({device}, options);
  const auto scan = scheduler.admit(0, {"admitted", 10ms, 10ms, 1ms});
  const auto run = [](TaskContext& context) { context.stream().in_gap(50ms, [] { ADD_FAILURE(); }); };
  EXPECT_THAT(scheduler.submit(single("job", {.run = run, .kind = TaskKind::kYielding})).wait().error,
              HasSubstr("it needs 50 ms without a break"));
}

TEST(DivisibleTaskTest, ARecordingOnTheCpuGivesWayAndIsCancelledBetweenItsOperations) {
  Scheduler scheduler({Device{}});
  const auto stream = Stream::open(Device{});
  std::atomic<int> passes_so_far = 0;
  const Stream::Work pass = [&] {
    ++passes_so_far;
    std::this_thread::sleep_for(100us);
  };
  int passes = 0;
  const auto endless_loop = stream->record([&] {
    stream->repeat({1 << 30, nullptr, &passes}, [&] { stream->call_host(&pass); });
  });
  const Job cold_frame =
      scheduler.submit(single("cold", {.name = "frame",
                                       .run = [&](TaskContext&) { endless_loop->replay(); },
                                       .stream = stream.get(),
                                       .is_divisible = true}));
  while (passes_so_far == 0) std::this_thread::yield();

  const auto watch = [&](TaskContext& /*context*/) {
    const int before = passes_so_far;
    std::this_thread::sleep_for(20ms);
    EXPECT_LE(passes_so_far - before, 1);
  };
  scheduler.issue(single("frame", {.name = "work", .run = watch, .deadline = 10s})).get();
  cold_frame.cancel();
  EXPECT_EQ(cold_frame.wait().state, JobState::kCancelled);
}

TEST(DivisibleTaskTest, OnlyWorkBesideAnAdmittedScanLosesItsPriorityAndNeverTheCallersThread) {
  Scheduler scheduler({Device{}});
  int policy = -1;
  const auto note_policy = [&](TaskContext& /*context*/) { policy = sched_getscheduler(0); };
  const TaskGraph job = single("job", {.name = "work", .run = note_policy, .kind = TaskKind::kYielding});
  TaskGraph frame = single("frame", {.name = "work", .run = note_policy, .is_divisible = true});
  const int usual = sched_getscheduler(0);
  scheduler.submit(job).get();
  EXPECT_EQ(policy, usual);

  const auto promise = scheduler.admit(0, {"scan", 10s, 10s, 1ms});
  scheduler.submit(job).get();
  EXPECT_EQ(policy, SCHED_IDLE);
  scheduler.issue(frame).get();
  EXPECT_EQ(policy, SCHED_IDLE);
  frame.scan = promise;
  scheduler.issue(frame).get();
  EXPECT_EQ(policy, usual);
}

TEST_P(SchedulerTest, AFrameHasItsScansDeviceAndDeadline) {
  Scheduler scheduler({device, device}, options);
  TaskGraph frame = single("scan", {.run = do_nothing});
  frame.scan = scheduler.admit(1, {"scan", 100s, 50s, 1ms});
  EXPECT_LT(scheduler.issue(frame).wait().lateness, 0s);
  frame.release = Clock::now() - 60s;
  const JobStatus status = scheduler.issue(frame).wait();
  EXPECT_EQ(status.device, 1);
  EXPECT_GE(status.lateness, 10s);
  EXPECT_THAT(Scheduler({device, device}, options).submit(frame).wait().error,
              HasSubstr("another scheduler"));
}

TEST_P(SchedulerTest, TheTraceShowsFramesBetweenTheTurnsOfAJob) {
  options.trace_spans = 20;
  Scheduler scheduler({device}, options);
  std::latch has_begun(1);
  const Job job = scheduler.submit(endless(has_begun));
  has_begun.wait();
  for (int frame = 0; frame < 30; ++frame) scheduler.issue(urgent_frame()).get();
  const std::vector<Span> spans = scheduler.trace();
  ASSERT_EQ(spans.size(), 21);  // the last is the turn that is under way
  for (std::size_t index = 0; index < spans.size(); ++index) {
    EXPECT_EQ(spans[index].graph, index % 2 == 0 ? "endless" : "frame");
    EXPECT_EQ(spans[index].row, index % 2);
    EXPECT_LE(index == 0 ? Time{} : spans[index - 1].end, spans[index].begin);
  }
  const std::vector<Span> latest = scheduler.trace(0, spans[17].end);
  ASSERT_EQ(latest.size(), 3);
  EXPECT_EQ(latest[1].begin, spans[19].begin);
}

TEST_P(SchedulerTest, TellsWhatScansAndJobsHoldOfTheMemory) {
  Scheduler scheduler({device}, options);
  auto reserved = scheduler.reserve_memory(0, 1000);
  std::latch has_begun(1);
  TaskGraph graph = endless(has_begun);
  graph.memory_bytes = 1 << 20;
  Job job = scheduler.submit(graph);
  has_begun.wait();
  EXPECT_EQ(scheduler.memory_use(0).scan_bytes, 1000);
  EXPECT_EQ(scheduler.memory_use(0).job_bytes, 1 << 20);
  EXPECT_GT(scheduler.memory_use(0).capacity_bytes, 1 << 20);
  reserved.reset();
  EXPECT_EQ(scheduler.memory_use(0).scan_bytes, 0);
}

}  // namespace
}  // namespace tactus::sched
