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
  std::function<void()> enqueue_cut = {};  ///< does less work, for a frame that would be late
  /// Tells what the step reads of X-ray images beyond its own band. It is asked for each recording.
  std::function<std::vector<ImageRead>()> reads = {};
  std::function<void()> run_yielding = {};  ///< is set if the step has its own way to yield to frames
  bool has_unknown_kernel = false;          ///< a user's kernel may be long, and cannot give way
  bool calls_host = false;
  bool is_loop = false;

  // `run_in_gaps` keeps these.
  int timed_runs = 0;
  std::chrono::nanoseconds shortest_run = std::chrono::nanoseconds::max();
};

/// Runs the step as part of a background job; call it from a yielding task. The step gives way between its
/// operations, and a user's kernel waits until no frame is due for as long as it takes.
void run_in_gaps(Stream& stream, StageStep& step);

}  // namespace tactus::protocols
