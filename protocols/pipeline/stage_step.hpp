#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "kernels/segmented/band_exchange.hpp"

namespace tactus::protocols {

/// A part of a stage's work that is timed on its own.
struct StageStep {
  std::string name;
  std::function<void()> enqueue;
  std::function<void()> enqueue_cut = {};  ///< with fewer iterations, for a frame that would be late
  /// Of an X-ray image, beyond its own band. It is asked whenever the work is recorded.
  std::function<std::vector<ImageRead>()> reads = {};
  std::function<void()> run_yielding = {};  ///< if it has a way of its own to give way to frames
  bool has_unknown_kernel = false;          ///< a user's, which may be long and cannot give way
  bool calls_host = false;
  bool is_loop = false;

  // For `run_in_gaps`.
  int timed_runs = 0;
  std::chrono::nanoseconds shortest_run = std::chrono::nanoseconds::max();
};

/// From a yielding task. A step gives way between its operations, and a user's kernel waits until no frame is
/// due for as long as it takes.
void run_in_gaps(Stream& stream, StageStep& step);

}  // namespace tactus::protocols
