// When a scan counts as stalled, and a disk as filling up.
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>

#include "tools/service/scans/scan_activity.hpp"
#include "tools/service/storage/space_forecast.hpp"

namespace tactus::service {
namespace {

sched::Time second(int count) { return sched::Time(std::chrono::seconds(count)); }

class ScanActivityTest : public testing::Test {
 protected:
  ScanActivityTest() { activity.end_work(second(0)); }

  void send_data(int time, bool completes_frame) {
    activity.begin_work(second(time));
    if (completes_frame) activity.note_frame(true, second(time));
    activity.end_work(second(time));
  }
  void send_and_get_frame(int time) {
    send_data(time, true);
    activity.note_frame_end(second(time));
  }
  bool is_stalled(int time, std::optional<sched::Duration> period = {}) const {
    return activity.stalled_for(std::chrono::seconds(5), period, second(time)).has_value();
  }

  ScanActivity activity{second(0)};
};

TEST_F(ScanActivityTest, APeriodCountsOnlyAfterAFrame) {
  const std::chrono::seconds period(10);
  EXPECT_FALSE(is_stalled(4));
  EXPECT_TRUE(is_stalled(6, period));
  send_and_get_frame(1);
  EXPECT_TRUE(is_stalled(7));
  EXPECT_FALSE(is_stalled(30, period));
  EXPECT_TRUE(is_stalled(32, period));
}

TEST_F(ScanActivityTest, ASlowScanKeepsItsOwnPace) {
  send_and_get_frame(0);
  send_and_get_frame(20);
  EXPECT_FALSE(is_stalled(79));
  EXPECT_TRUE(is_stalled(81));
}

TEST_F(ScanActivityTest, DataThatCompleteNoFrameHoldThePlaceOnlyForAWhile) {
  for (int time = 1; time < 30; ++time) send_data(time, false);
  EXPECT_FALSE(is_stalled(29));
  EXPECT_TRUE(is_stalled(31));
}

TEST_F(ScanActivityTest, WorkIsNoStallUnlessTheSenderDoesNotRead) {
  activity.begin_work(second(1));
  EXPECT_FALSE(is_stalled(100));
  send_data(100, true);
  EXPECT_FALSE(is_stalled(1000));
  activity.set_unread(true, second(1000));
  EXPECT_TRUE(is_stalled(1006));
}

TEST(SpaceForecast, WarnsOfSteadyUseInGoodTimeButNotOfABurst) {
  constexpr std::uint64_t kGigabyte = 1'000'000'000;
  SpaceForecast forecast;
  std::uint64_t free_bytes = 100 * kGigabyte;
  int time = 0;
  const auto use = [&](std::uint64_t bytes) {
    forecast.add(second(++time), free_bytes -= bytes, 1000 * kGigabyte);
    return forecast.is_low();
  };
  EXPECT_FALSE(use(0) || use(2 * kGigabyte));
  while (!use(kGigabyte / 20)) continue;
  EXPECT_NEAR(static_cast<double>(free_bytes) / (kGigabyte / 20.0), 15 * 60, 20);
  while (use(0)) continue;
  EXPECT_TRUE(use(free_bytes - kGigabyte / 2));
  for (int idle = 0; idle < 100; ++idle) EXPECT_TRUE(use(0));
}

}  // namespace
}  // namespace tactus::service
