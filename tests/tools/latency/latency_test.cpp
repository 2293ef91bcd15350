#include <gmock/gmock.h>

#include <random>

#include "tools/latency/verdict.hpp"

namespace tactus::tools {
namespace {

using namespace std::chrono_literals;
using sched::from_ms;
using State = TimingVerdict::State;
using testing::HasSubstr;

constexpr sched::Duration kPeriod = 20ms;

struct Times {
  double assembly_ms = 0.1;
  double queue_ms = 0.1;
  double solver_ms = 5;
  double send_ms = 0.1;
};

/// A scan in invented time, with a frame each period that is due in half of that.
class InventedScan {
 public:
  void add(const Times& times, int count = 1) {
    for (; count > 0; --count) {
      TimedFrame frame{next_end(),
                       {{"assembly", PartKind::kAssembly, times.assembly_ms},
                        {"queue", PartKind::kQueue, times.queue_ms},
                        {"gridding", PartKind::kStage, 1},
                        {"solver", PartKind::kStage, times.solver_ms},
                        {"send", PartKind::kSend, times.send_ms}}};
      frame.end.completion += from_ms(frame.sum_ms(PartKind::kAssembly, PartKind::kDownload));
      frame.end.outcome =
          frame.end.completion > frame.end.deadline ? sched::Outcome::kLate : sched::Outcome::kOnTime;
      frames.add(frame);
    }
  }
  void drop() { frames.add({next_end()}); }
  /// After a pause, a frame each 0.1 ms. All but the first and the last four are dropped, and end first.
  void burst(int count) {
    frames.period = kPeriod;
    now_ += 10 * kPeriod;
    std::vector<TimedFrame> kept;
    for (int place = 0; place < count; ++place) {
      TimedFrame frame{next_end(100us), {{"solver", PartKind::kStage, 1}}};
      if (place > 0 && place < count - 4) {
        frames.add({frame.end});
        continue;
      }
      frame.end.outcome = sched::Outcome::kOnTime;
      frame.end.completion += 3ms;
      kept.push_back(frame);
    }
    for (const TimedFrame& frame : kept) frames.add(frame);
  }
  TimingVerdict verdict(sched::Duration later = {}, bool has_pending_frames = false) const {
    return judge_lately(frames, kPeriod, now_ + later, has_pending_frames);
  }

  FrameStatistics frames;

 private:
  sched::FrameEnd next_end(sched::Duration interval = kPeriod) {
    now_ += interval;
    return {number_++,
            sched::Outcome::kDropped,
            sched::DropCause::kOverdue,
            sched::Effort::kFull,
            now_,
            now_ + kPeriod / 2,
            now_,
            now_};
  }

  std::uint64_t number_ = 0;
  sched::Time now_ = sched::Time{} + 1h;
};

TEST(LatencyHistogram, IsWithinHalfAPercentOfSortingOverEightDecades) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> exponent(-2.5, 5.5);
  std::vector<double> all_ms(20'000);
  LatencyHistogram histogram;
  for (double& ms : all_ms) histogram.add(ms = std::pow(10, exponent(random)));
  std::sort(all_ms.begin(), all_ms.end());
  for (const double share : {0.01, 0.5, 0.99, 0.999}) {
    const double exact_ms = all_ms[static_cast<std::size_t>(share * all_ms.size())];
    EXPECT_GE(histogram.quantile_ms(share), exact_ms);
    EXPECT_LE(histogram.quantile_ms(share), 1.0051 * exact_ms);
  }
  EXPECT_EQ(histogram.most_ms(), all_ms.back());
}

TEST(LatencyHistory, StaysSmallAndLosesNeitherCountsNorPeaks) {
  InventedScan scan;
  scan.add({}, 30'000);
  scan.add({.queue_ms = 40});
  scan.drop();
  scan.add({}, 30'000);

  const LatencyHistory& whole = scan.frames.whole_scan;
  EXPECT_THAT(whole.buckets().size(), testing::AllOf(testing::Ge(120U), testing::Le(240U)));
  const LatencyHistory::Bucket sum = whole.sum_since(0);
  EXPECT_EQ(std::tuple(sum.on_time, sum.late, sum.dropped), std::tuple(60'000, 1, 1));
  const auto peak = std::find_if(whole.buckets().begin(), whole.buckets().end(),
                                 [](const LatencyHistory::Bucket& bucket) { return bucket.late > 0; });
  EXPECT_NEAR(peak->most_ms, 46.1, 1e-6);
  EXPECT_NEAR(whole.middle_s(*peak), 600, 5);
  EXPECT_NEAR(scan.frames.last_minute.sum_since(0).on_time, 3000, 13);
  EXPECT_EQ(scan.frames.worst->end.number, 30'000U);
}

TEST(Verdict, FollowsTheLastSecondsOfARunningScanAndAllOfAnEndedOne) {
  InventedScan scan;
  EXPECT_EQ(scan.verdict().state, State::kWaiting);
  scan.add({.solver_ms = 50});
  scan.drop();
  scan.add({}, 98);
  EXPECT_EQ(scan.verdict().summary, "1 late and 1 dropped of 100 frames lately");

  scan.add({}, 200);
  EXPECT_EQ(scan.verdict().state, State::kOnTime);
  EXPECT_EQ(scan.verdict().reason, "");
  EXPECT_NEAR(scan.verdict().frames_per_second, 50, 1e-6);
  EXPECT_NEAR(scan.frames.parts[3].recent_ms, 5, 1e-6);
  EXPECT_EQ(scan.verdict(2500ms).summary, "No image for 2 s");
  EXPECT_EQ(judge_whole_scan(scan.frames).summary, "1 late and 1 dropped of 300 frames");
}

TEST(Verdict, BlamesAFrameOfTheTimeThatItCovers) {
  InventedScan scan;
  scan.add({.solver_ms = 50});
  scan.add({}, 199);
  scan.add({.queue_ms = 15});
  scan.add({}, 100);
  EXPECT_THAT(scan.verdict().reason, HasSubstr("Frame 200 "));
  scan.add({.queue_ms = 15});
  EXPECT_THAT(judge_whole_scan(scan.frames).reason, HasSubstr("Frame 0 "));
}

TEST(Verdict, TheUsualGapsBetweenSlowFramesAreNoSilence) {
  InventedScan scan;
  scan.add({.solver_ms = 2000});
  scan.add({.queue_ms = 2000, .solver_ms = 2000});
  EXPECT_EQ(scan.verdict(5900ms).state, State::kMissing);
  EXPECT_EQ(scan.verdict(9s).state, State::kSilent);
  EXPECT_THAT(scan.verdict(9s, true).reason, HasSubstr("the device, or the receiver, is busy"));
}

TEST(Verdict, NamesThePartThatIsToBlame) {
  const auto reason_for = [](const Times& times) {
    InventedScan scan;
    scan.add({.assembly_ms = 900});  // long before, and so no longer the reason
    scan.add({}, 400);
    scan.drop();
    scan.add(times);
    return scan.verdict().reason;
  };
  EXPECT_EQ(reason_for({.queue_ms = 60, .solver_ms = 29}),
            "Frame 402 took 30.0 ms to process, 29.0 of them in solver, but frames arrive every 20.0 ms.");
  EXPECT_THAT(reason_for({.solver_ms = 12}), HasSubstr("12.0 of them in solver; it was due in 10.0 ms."));
  EXPECT_THAT(reason_for({.queue_ms = 15}), HasSubstr("waited 15.0 ms for the device"));
  EXPECT_THAT(reason_for({.assembly_ms = 15}), HasSubstr("15.0 ms in assembly"));
  EXPECT_THAT(reason_for({.queue_ms = 70, .send_ms = 45}), HasSubstr("took 45.0 ms to send"));
}

TEST(Verdict, NamesABurstAndNoFrameThatWasOnTime) {
  const std::string told =
      "A burst of 15 frames arrived within 1.40 ms, though the period is 20.0 ms: 10 dropped.";
  InventedScan scan;
  scan.add({.solver_ms = 15});
  scan.add({}, 400);
  scan.burst(15);
  scan.add({}, 10);
  EXPECT_EQ(scan.verdict().reason, told);
  EXPECT_EQ(scan.verdict(2s).reason, "The sender has paused, or its connection is lost. " + told);

  scan.add({}, 400);
  scan.drop();
  scan.add({});
  EXPECT_THAT(scan.verdict().reason, testing::StartsWith("Frame 826 was dropped"));
  scan.burst(6);
  EXPECT_THAT(judge_whole_scan(scan.frames).reason, testing::StartsWith(told + " Frame 0 took 16.0 ms"));
}

TEST(Verdict, UnsentImagesAreNewsForAWhileAndThenPartOfTheWholeScan) {
  InventedScan scan;
  scan.add({}, 10);
  scan.frames.unsent_images = 4;
  scan.frames.latest_unsent = scan.frames.latest_images.back().completion;
  EXPECT_EQ(scan.verdict().summary, "4 of 10 images unsent");
  scan.add({}, 300);
  EXPECT_EQ(scan.verdict().state, State::kOnTime);
  EXPECT_EQ(judge_whole_scan(scan.frames).state, State::kUnsent);
}

}  // namespace
}  // namespace tactus::tools
