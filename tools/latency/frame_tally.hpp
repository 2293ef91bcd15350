#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "tools/latency/histogram.hpp"
#include "tools/latency/history.hpp"

namespace tactus::tools {

/// A missed frame counts as news for this long.
inline constexpr sched::Duration kLately = std::chrono::seconds(5);

struct PartStatistics : StepTime {
  PartKind kind;
  double recent_ms = 0;  ///< a moving mean over about eight frames
};

/// Describes an image that was late, or that followed a drop.
struct MissedFrame {
  TimedFrame frame;
  std::optional<double> interval_ms;    ///< between the arrivals before it
  std::optional<sched::FrameEnd> drop;  ///< the latest before it
};

/// Counts frames of which each arrived within half a period of another.
struct ArrivalBurst {
  sched::Time first_arrival;
  sched::Time last_arrival;
  sched::Time completion;  ///< of the last to end
  sched::Duration period{};
  int frames = 0;
  int late = 0;
  int dropped = 0;
};

/// Records how a scan's frames have fared, in bounded memory.
struct FrameStatistics {
  void add(const TimedFrame& frame);

  /// Returns the counts `on_time`, `late`, `cut`, `dropped` and `dropped_CAUSE`, `latency_..._ms`, and
  /// with look-ahead `lookahead_..._ms`.
  std::map<std::string, double> figures() const;
  /// Counts from the first frame's arrival.
  double seconds_at(sched::Time time) const { return origin ? sched::to_ms(time - *origin) / 1000 : 0; }

  std::map<std::string, double> counts{{"on_time", 0}, {"late", 0}, {"cut", 0}, {"dropped", 0}};
  LatencyHistogram latencies;
  LatencyHistory last_minute = LatencyHistory::last_minute();
  LatencyHistory whole_scan = LatencyHistory::whole_scan();
  std::vector<PartStatistics> parts;
  StepTime lookahead;  ///< is how long images have waited for later frames, which is no part of their latency

  std::optional<sched::Time> origin;
  sched::Time first_completion;
  std::deque<sched::FrameEnd> latest_images;
  std::optional<TimedFrame> worst;
  std::optional<MissedFrame> slowest_miss;
  std::optional<MissedFrame> recent_miss;  ///< the slowest of the last few seconds
  std::optional<MissedFrame> latest_miss;
  std::optional<sched::FrameEnd> drop;  ///< the latest, until an image follows it
  bool has_deadlines = false;

  std::optional<sched::Duration> period;  ///< needed to see bursts of arrivals
  ArrivalBurst growing_burst;
  std::optional<ArrivalBurst> latest_burst;  ///< with missed frames
  std::optional<ArrivalBurst> worst_burst;

  std::uint64_t unsent_images = 0;
  std::optional<sched::Time> latest_unsent;
};

/// Any thread may use a tally. Readers get copies, so that no frame waits for their arithmetic.
class FrameTally {
 public:
  void add(const TimedFrame& frame) {
    const std::lock_guard lock(mutex_);
    statistics_.add(frame);
  }
  void set_period(std::optional<sched::Duration> period) {
    const std::lock_guard lock(mutex_);
    statistics_.period = period;
  }
  void count_unsent(const sched::FrameEnd& image) {
    const std::lock_guard lock(mutex_);
    ++statistics_.unsent_images;
    statistics_.latest_unsent = image.completion;
  }
  FrameStatistics statistics() const {
    const std::lock_guard lock(mutex_);
    return statistics_;
  }
  std::optional<TimedFrame> worst() const {
    const std::lock_guard lock(mutex_);
    return statistics_.worst;
  }

 private:
  mutable std::mutex mutex_;
  FrameStatistics statistics_;
};

}  // namespace tactus::tools
