// MRD's time stamps as milliseconds. See docs/formats/files.md.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "io/scan.hpp"

namespace tactus::io {

/// MRD leaves the unit of time stamps open. This is Siemens', which the stock tools assume.
inline constexpr double kUsualTickMs = 2.5;

/// What a header lets one expect of a stretch of time.
struct ExpectedTime {
  std::vector<double> stated_ms = {};  ///< The time may be any of these. The likeliest comes first.
  double least_ms = 0;                 ///< bounds for a guess, if it is none of them
  double most_ms = 0;
};

/// Whether `measured_ms`, which is uncertain by `error_ms`, confirms a header's rounded `stated_ms`.
bool agrees(double measured_ms, double error_ms, double stated_ms);

/// Finds out whether a scan's time stamps tell the time, and in which unit, and then times its frames.
class StampClock {
 public:
  /// Without a tick, it is found from the stamps.
  explicit StampClock(std::optional<double> tick_ms)
      : tick_ms_(tick_ms), is_tick_certain_(tick_ms.has_value()) {}

  /// Counts also across midnight and the end of the stamps' range.
  std::int64_t ticks_between(std::uint32_t from, std::uint32_t to) const;
  /// Learns from a stretch that took `ticks`, give or take `error_ticks`.
  void calibrate(double ticks, double error_ticks, const ExpectedTime& expected);
  /// Says that the stamps are known to be no clock.
  void distrust() {
    runs_ = false;
    is_settled_ = true;
  }

  /// Returns the time since the first frame began, if the stamps tell it. Call it for each frame, in order.
  /// `interval` is expected between the first two frames of a series.
  std::optional<double> time_ms(const FrameLabel& label, const ExpectedTime& interval);

  bool runs() const { return runs_; }
  bool is_tick_guessed() const { return runs_ && !is_tick_certain_; }
  double tick_ms() const { return tick_ms_.value_or(kUsualTickMs); }

 private:
  struct Series {
    std::int64_t elapsed_ticks = 0;  // the time at its latest frame
    std::int64_t step_ticks = 0;     // the step from the frame before
  };

  std::optional<double> tick_ms_;
  bool is_tick_certain_;
  bool runs_ = false;
  bool is_settled_ = false;
  std::optional<std::uint32_t> latest_stamp_;
  std::int64_t elapsed_ticks_ = 0;
  std::map<SeriesKey, Series> series_;
};

}  // namespace tactus::io
