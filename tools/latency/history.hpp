#pragma once

#include <cstdint>
#include <vector>

#include "tools/latency/timed_frame.hpp"

namespace tactus::tools {

/// Keeps the latency over time, in bounded memory. No late frame and no peak is averaged away.
class LatencyHistory {
 public:
  /// Counts the frames that ended within one step of time.
  struct Bucket {
    std::int64_t index;
    int on_time = 0;
    int late = 0;
    int dropped = 0;
    double sum_ms = 0;
    double most_ms = 0;

    int images() const { return on_time + late; }
    Bucket& operator+=(const Bucket& other);
  };

  static LatencyHistory last_minute() { return {0.25, true}; }
  /// The steps of a whole scan's history double as it grows.
  static LatencyHistory whole_scan() { return {1.0 / 1024, false}; }

  void add(double time_s, const TimedFrame& frame);

  /// Lists the buckets that have frames, oldest first.
  const std::vector<Bucket>& buckets() const { return buckets_; }
  double middle_s(const Bucket& bucket) const { return (static_cast<double>(bucket.index) + 0.5) * step_s_; }
  Bucket sum_since(double time_s) const;

 private:
  static constexpr int kMostBuckets = 240;

  LatencyHistory(double step_s, bool forgets) : step_s_(step_s), forgets_(forgets) {}
  void add(const Bucket& bucket);

  double step_s_;
  bool forgets_;
  std::vector<Bucket> buckets_;
};

}  // namespace tactus::tools
