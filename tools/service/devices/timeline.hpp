// What the devices have done when, from the scheduler's spans.
#pragma once

#include <string>
#include <vector>

#include "sched/scheduler.hpp"
#include "tools/latency/timed_frame.hpp"
#include "tools/service/live_state.hpp"

namespace tactus::service {

/// The last few seconds of a device.
class Timeline {
 public:
  Timeline(const sched::Scheduler& scheduler, int device);

  /// The shares of that time in which it had a frame, and in which it was a job's turn.
  double frame_load() const { return load(true); }
  double job_load() const { return load(false); }
  /// Describes only the latest spans.
  Json to_json() const;

 private:
  double load(bool of_frames) const;

  sched::Time begin_;
  std::vector<sched::Span> spans_;
  sched::Time end_;
};

/// One frame, and what its device did around it.
struct FrameTrace {
  FrameTrace(const sched::Scheduler& scheduler, int of_device, ScanId of_scan, tools::TimedFrame timed_frame);

  Json to_json() const;
  /// Perfetto opens this format.
  std::string to_chrome_trace() const;

  std::vector<Device> devices;
  int device;
  ScanId scan;
  tools::TimedFrame frame;
  sched::Time begin;
  sched::Time end;
  bool is_final;  ///< whether `end` had passed
  std::vector<sched::Span> spans;
};

}  // namespace tactus::service
