// How frames end. ThreadSanitizer runs these too. Work is held and let go by the test, so no timing decides.
#include "sched/frames/frame_queue.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <semaphore>

#include "lagging_stream.hpp"
#include "support/error_message.hpp"

namespace tactus::sched {
namespace {

using namespace std::chrono_literals;

using testing::HasSubstr;

constexpr int kDark = -1;
constexpr int kNoInput = -2;

/// A frame is a number, and its image is the same number.
class CountingScan {
 public:
  explicit CountingScan(FrameQueueOptions options, int lookahead_frames = 0)
      : lookahead_frames_(lookahead_frames) {
    if (lookahead_frames > 0)
      options.oldest_image = [this](int /*device_set*/) { return std::make_unique<Frame>(*this, kNoInput); };
    queue.emplace(scheduler, std::vector<DeviceSet>{{{0, &stream_}}}, options,
                  [this](const FrameEnd& end) { note(end, "?VQE"[static_cast<int>(end.cause)]); });
  }
  ~CountingScan() { queue.reset(); }

  void push(int frame, Time arrival = Clock::now(), FrameRole role = FrameRole::kOrdinary) {
    queue->push(std::make_unique<Frame>(*this, frame), arrival,
                frame == kDark ? FrameRole::kCalibration : role);
  }

  /// A frame takes 20 ms, and a cut one no time.
  void warm_up() {
    queue->expect_costs(queue->measure(
        {0, [](Effort effort) { std::this_thread::sleep_for(effort == Effort::kFull ? 20ms : 0ms); }, true,
         0ms}));
  }

  /// One letter a frame: On time, Late, or dropped as oVerdue, with a full Queue, or at the scan's End. Small
  /// if cut.
  std::string ends() {
    const std::lock_guard lock(mutex_);
    return ends_;
  }

  Scheduler scheduler{{Device{}}, {.window = 1ms}};
  std::optional<FrameQueue> queue;
  std::function<void(int)> on_load = [](int /*frame*/) {};
  std::function<void(int)> on_start = [](int /*frame*/) {};
  std::function<void(const FrameEnd&)> on_image = [](const FrameEnd& /*end*/) {};
  std::atomic<int> darks = 0;

 private:
  class Frame final : public QueuedFrame {
   public:
    Frame(CountingScan& scan, int number) : scan_(scan), input_(number) {}

    void load() override {
      scan_.on_load(input_);
      scan_.darks += input_ == kDark;
      if (scan_.lookahead_frames_ == 0) return;
      std::deque<int>& pending = scan_.pending_;
      if (input_ != kNoInput) pending.push_back(input_);
      if (input_ != kNoInput && std::ssize(pending) <= scan_.lookahead_frames_) {
        release_.later_frames.reset();
        return;
      }
      input_ = pending.front();
      pending.pop_front();
      release_.later_frames = pending.size();
    }
    ImageRelease release() const override { return release_; }
    void start(Effort /*effort*/) override {
      scan_.on_start(input_);
      scan_.stream_.copy(&image_, &input_, sizeof(int));
      done_ = scan_.stream_.create_fence();
      done_->place();
    }
    void await() override { done_->wait(); }
    void deliver(const FrameEnd& end) override {
      EXPECT_EQ(image_, end.number);
      EXPECT_GT(image_, std::exchange(scan_.last_image_, image_));
      scan_.note(end, (end.effort == Effort::kCut ? "ol" : "OL")[static_cast<int>(end.outcome)]);
      scan_.on_image(end);
    }

   private:
    CountingScan& scan_;
    int input_;
    int image_ = -1;
    ImageRelease release_;
    std::unique_ptr<Fence> done_;
  };

  void note(const FrameEnd& end, char letter) {
    const std::lock_guard lock(mutex_);
    if (ends_.size() <= end.number) ends_.resize(end.number + 1, '-');
    EXPECT_EQ(std::exchange(ends_[end.number], letter), '-') << "frame " << end.number << " has ended twice";
  }

  LaggingStream stream_;
  int lookahead_frames_;
  std::deque<int> pending_;
  int last_image_ = -1;
  std::mutex mutex_;
  std::string ends_;
};

/// Keeps the scan busy with frame 0 for as long as it lives.
class Stall {
 public:
  explicit Stall(CountingScan& scan) {
    scan.on_load = [has_begun = has_begun_, may_end = may_end_.get_future().share()](int frame) {
      if (frame != 0) return;
      has_begun->release();
      may_end.wait();
    };
    scan.push(0);
    has_begun_->acquire();
  }
  ~Stall() { may_end_.set_value(); }

 private:
  std::shared_ptr<std::binary_semaphore> has_begun_ = std::make_shared<std::binary_semaphore>(0);
  std::promise<void> may_end_;
};

TEST(FrameQueueTest, WaitingLosesNothingAndStillTellsLateFrames) {
  CountingScan scan({.overrun = Overrun::kWait, .period = 1ns, .deadline = 100s});
  scan.warm_up();
  for (int frame = 0; frame < 100; ++frame) scan.push(frame, Clock::now() - (frame < 50 ? 200s : 0s));
  scan.queue->flush();
  EXPECT_EQ(scan.ends(), std::string(50, 'L') + std::string(50, 'O'));
  EXPECT_FALSE(scan.queue->is_admitted());
}

TEST(FrameQueueTest, AFullQueueDropsTheOldestImageButNeverADark) {
  CountingScan scan({.overrun = Overrun::kDrop, .deadline = 100s, .most_waiting = 4});
  {
    const Stall stall(scan);
    for (const int frame : {kDark, 1, 2, kDark, 3, 4, 5}) scan.push(frame);
  }
  scan.queue->flush();
  EXPECT_EQ(scan.ends(), "OQQQOO");
  EXPECT_EQ(scan.darks, 2);
}

TEST(FrameQueueTest, AScanThatHasOnceBeenIdleHasNothingToCatchUp) {
  CountingScan scan({.overrun = Overrun::kDrop, .deadline = 100s, .most_waiting = 1});
  scan.warm_up();
  scan.push(0, Clock::now() - 200s);
  scan.queue->flush();
  std::binary_semaphore is_loading(0);
  std::binary_semaphore may_go_on(0);
  scan.on_load = [&](int frame) {
    if (frame != 1) return;
    is_loading.release();
    std::ignore = may_go_on.try_acquire_for(10s);
  };
  scan.push(1);
  is_loading.acquire();
  scan.push(2);
  scan.push(3);
  may_go_on.release();
  scan.queue->flush();
  EXPECT_EQ(scan.ends(), "LOQO");
}

TEST(FrameQueueTest, ABurstOfDarksPushesNoImageOut) {
  CountingScan scan({.overrun = Overrun::kDrop, .deadline = 100s});
  scan.on_load = [](int /*frame*/) { std::this_thread::sleep_for(1ms); };
  for (int frame = 0; frame < 3; ++frame) {
    scan.push(frame);
    for (int dark = 0; dark < 8; ++dark) scan.push(kDark);
  }
  scan.queue->flush();
  EXPECT_EQ(scan.ends(), "OOO");
}

TEST(FrameQueueTest, EssentialFramesAreNeitherPushedOutNorDroppedAsOverdue) {
  CountingScan scan({.overrun = Overrun::kDrop, .deadline = 100s, .most_waiting = 4});
  {
    const Stall stall(scan);
    for (const int frame : {1, 2}) scan.push(frame, Clock::now() - 200s, FrameRole::kEssential);
    for (const int frame : {3, 4, 5}) scan.push(frame);
  }
  scan.queue->flush();
  EXPECT_EQ(scan.ends(), "OLLQOO");
}

TEST(FrameQueueTest, OverdueFramesAreDroppedUpToTheNewestWhichIsCut) {
  CountingScan scan({.overrun = Overrun::kDrop, .period = 100s});
  scan.warm_up();
  EXPECT_TRUE(scan.queue->is_admitted());
  {
    const Stall stall(scan);
    for (const int frame : {1, 2, 3}) scan.push(frame, Clock::now() - 200s);
  }
  scan.queue->flush();
  scan.push(4);
  scan.queue->flush();
  EXPECT_EQ(scan.ends(), "OVVlO");
}

TEST(FrameQueueTest, TheOverdueSlicesOfVolumesAreDroppedInTurn) {
  CountingScan scan({.overrun = Overrun::kDrop, .period = 100s, .most_waiting = 8, .burst = 4});
  scan.warm_up();
  {
    const Stall stall(scan);
    // Of each volume, only the last slice is not yet due.
    for (int frame = 1; frame < 8; ++frame) scan.push(frame, Clock::now() - 350s);
  }
  scan.queue->flush();
  EXPECT_EQ(scan.ends(), "OVloVlVO");
}

TEST(FrameQueueTest, FramesThatCameAtTheirPaceDuringTheStartAreNotDropped) {
  const auto ends_after_slow_start = [](Duration spacing) {
    CountingScan scan({.overrun = Overrun::kDrop, .period = 100s});
    scan.warm_up();
    const Time began = Clock::now() - 10'050s;
    std::promise<void> set_up;
    scan.on_load = [is_done = set_up.get_future().share()](int /*frame*/) { is_done.wait(); };
    for (int frame = 0; frame < 12; ++frame) {
      if (frame == 4) set_up.set_value();
      scan.push(frame, began + frame * spacing);
    }
    scan.queue->flush();
    return scan.ends();
  };
  EXPECT_EQ(ends_after_slow_start(100s), "LLLLLLLLLLLL");
  // A sender that is faster than it has said would never be caught up with.
  EXPECT_THAT(ends_after_slow_start(1s), testing::MatchesRegex("LLLLL[VQl]+l"));
}

TEST(FrameQueueTest, OnlyAFreshFrameWithNoneAheadStartsOnTheThreadThatBringsIt) {
  CountingScan scan({.overrun = Overrun::kDrop, .period = 100s, .starts_at_once = true});
  std::vector<std::thread::id> threads;
  scan.on_start = [&](int /*frame*/) { threads.push_back(std::this_thread::get_id()); };
  scan.push(0, Clock::now() - 1s);
  scan.queue->flush();
  std::promise<void> display;
  scan.on_image = [is_free = display.get_future().share()](const FrameEnd& /*end*/) { is_free.wait(); };
  for (const int frame : {1, 2}) scan.push(frame, Clock::now() + 100s);
  display.set_value();
  scan.queue->flush();
  const std::thread::id here = std::this_thread::get_id();
  EXPECT_THAT(threads, testing::ElementsAre(testing::Ne(here), here, testing::Ne(here)));
}

TEST(FrameQueueTest, OnlyAStatedPeriodIsRefused) {
  CountingScan stated({.name = "heart", .overrun = Overrun::kDrop, .period = 10ms});
  EXPECT_THAT(error_message<Refusal>([&] { stated.warm_up(); }), HasSubstr("every 10 ms for heart"));

  CountingScan hasty({.overrun = Overrun::kDrop});
  hasty.queue->expect_period(10ms);
  hasty.warm_up();
  EXPECT_FALSE(hasty.queue->is_admitted());
  hasty.queue->expect_period(100s);  // later frames have shown pauses
  hasty.push(0, Clock::now());
  EXPECT_TRUE(hasty.queue->is_admitted());
  EXPECT_EQ(hasty.queue->pace().deadline(), 100s);

  CountingScan leisurely({.overrun = Overrun::kDrop, .most_waiting = 8});
  leisurely.warm_up();
  for (int frame = 0; frame < 8; ++frame) leisurely.push(frame, Clock::now() + frame * 100s);
  EXPECT_TRUE(leisurely.queue->is_admitted());
}

TEST(FrameQueueTest, ImagesAreHeldUntilTheirDelayIsOver) {
  CountingScan scan({.deadline = 100s, .delay = 40ms, .most_started = 16});
  scan.on_image = [](const FrameEnd& end) { EXPECT_GE(Clock::now() - end.arrival, 40ms); };
  for (int frame = 0; frame < 10; ++frame) scan.push(frame);
  scan.queue->flush();
  EXPECT_EQ(scan.ends(), std::string(10, 'O'));
}

TEST(FrameQueueTest, UnderOverloadEveryFrameEndsExactlyOnce) {
  constexpr int kFrames = 2000;
  CountingScan scan({.overrun = Overrun::kDrop, .deadline = 1ms});
  std::mt19937 random(1);
  for (int frame = 0; frame < kFrames; ++frame) {
    if (random() % 4 == 0) std::this_thread::sleep_for(std::chrono::microseconds(random() % 600));
    scan.push(frame);
  }
  scan.queue->flush();
  const std::string ends = scan.ends();
  EXPECT_EQ(ends.size(), kFrames);
  EXPECT_EQ(ends.find_first_not_of("OLVQ"), std::string::npos) << ends;
  EXPECT_NE(ends.find_first_of("VQ"), std::string::npos);
}

TEST(FrameQueueTest, AFailureEndsTheScanAndAccountsForItsFrames) {
  for (int place = 0; place < 3; ++place) {
    CountingScan scan({.deadline = 100s});
    const auto fail_at_five = [](int frame) {
      if (frame == 5) throw Error("frame five");
    };
    if (place == 0) scan.on_load = fail_at_five;
    if (place == 1) scan.on_start = fail_at_five;
    if (place == 2) scan.on_image = [&](const FrameEnd& end) { fail_at_five(end.number); };
    std::size_t pushed = 0;
    EXPECT_EQ(error_message([&] {
                for (;;) scan.push(pushed++);
              }),
              "frame five");
    EXPECT_THROW(scan.queue->flush(), Error);
    const std::size_t delivered = place == 2 ? 6 : 5;
    EXPECT_EQ(scan.ends(), std::string(delivered, 'O') + std::string(pushed - delivered, 'E')) << place;
  }
}

TEST(FrameQueueTest, AnImageThatLooksAheadIsDueByTheNewestFrameThatItNeeds) {
  CountingScan scan({.period = 1000s, .deadline = 100s}, 2);
  std::vector<FrameEnd> ends;
  scan.on_image = [&](const FrameEnd& end) { ends.push_back(end); };
  const Time now = Clock::now();
  const std::array arrivals{now - 500s, now - 400s, now - 300s, now, now};
  for (int frame = 0; frame < 5; ++frame) scan.push(frame, arrivals[frame]);
  scan.queue->flush();
  ASSERT_EQ(scan.ends(), "LOOOO");
  for (int frame = 0; frame < 5; ++frame) {
    EXPECT_EQ(ends[frame].own_arrival(), arrivals[frame]);
    EXPECT_EQ(ends[frame].lookahead->frames, std::min(2, 4 - frame));
  }
  EXPECT_EQ(ends[1].lookahead->time, 400s);
  EXPECT_EQ(*ends[4].deadline - *ends[3].deadline, 1000s);
}

TEST(FrameQueueTest, PendingFramesGetTheirImagesUnlessTheDeviceOrTheReceiverFails) {
  for (int place = 0; place < 3; ++place) {
    CountingScan scan({.deadline = 100s}, 2);
    const auto fail_at_five = [](int frame) {
      if (frame == 5) throw Error("frame five");
    };
    if (place == 0) scan.on_load = fail_at_five;
    if (place == 1) scan.on_start = fail_at_five;
    if (place == 2) scan.on_image = [&](const FrameEnd& end) { fail_at_five(end.number); };
    std::size_t pushed = 0;
    EXPECT_THROW(for (;;) scan.push(pushed++), Error);
    EXPECT_THROW(scan.queue->flush(), Error);
    const std::size_t delivered = place == 2 ? 6 : 5;
    EXPECT_EQ(scan.ends(), std::string(delivered, 'O') + std::string(pushed - delivered, 'E')) << place;
  }
}

TEST(FrameQueueTest, AScanThatIsGivenUpDropsTheFramesThatWait) {
  CountingScan scan({.deadline = 100s});
  // While this is admitted, nothing else is short enough to run.
  const auto tight = scan.scheduler.admit(0, {"tight", 1s, 1s, 900ms});
  const auto tighter = scan.scheduler.admit(0, {"tighter", 100s, 1s, 99ms});
  for (int frame = 0; frame < 3; ++frame) scan.push(frame);
  scan.queue.reset();
  EXPECT_EQ(scan.ends(), "EEE");
}

}  // namespace
}  // namespace tactus::sched
