#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "kernels/stream.hpp"
#include "sched/time.hpp"

namespace tactus::sched {

/// Except under kFifo, the frames of admitted scans go before everything else, by their deadlines.
enum class Policy {
  kLatestDeadlineFirst,    ///< fills the order from its end, so a task inherits its successors' deadlines
  kEarliestDeadlineFirst,  ///< of the tasks that are ready, by their own deadlines
  kFixedPriority,
  kFifo,  ///< the control: whole graphs in the order of their release, like one stream
};

struct SchedulerOptions {
  Policy policy = Policy::kLatestDeadlineFirst;
  /// Without it, yielding tasks run on, and only its stream's priority helps a frame. That is for
  /// comparisons.
  bool preempts = true;
  /// A task is issued when less than this much work of its kind is left on the device. More keeps the device
  /// busier, and makes urgent work wait longer. Default: 0.25 ms on a GPU, none on the CPU.
  std::optional<Duration> window = {};
  std::optional<std::size_t> memory_bytes = {};  ///< of each device; default: what is free now
  double job_memory_share = 0.75;                ///< the rest is kept for scans
  std::size_t most_jobs = 256;                   ///< unfinished ones; further ones fail
  std::size_t trace_spans = 1 << 16;             ///< the oldest are forgotten
  std::function<std::unique_ptr<Stream>(const Device&, Urgency)> open_stream = Stream::open;
  /// Whether scans will start beside live ones. Each GPU then gets a SeparateContext for compiling their
  /// FFTs.
  bool expects_many_scans = false;
};

/// What a scan asks of a device.
struct ScanDemand {
  std::string name = {};
  Duration period{};    ///< between frames, which may also come 4% sooner
  Duration deadline{};  ///< from a frame's release
  Duration cost{};      ///< the most that a frame takes
  /// Beside other admitted scans, a frame may run in pieces. State its cost then, if that is higher.
  Duration cost_in_pieces{};
};

}  // namespace tactus::sched
