#pragma once

#include <map>
#include <stop_token>
#include <vector>

#include "sched/scheduler.hpp"

namespace tactus::sched {

struct DeviceStream {
  int device;  ///< of the scheduler's
  Stream* stream;
};

/// The devices that work on a frame together. They come in rising order, so that no two frames can each hold
/// a device that the other waits for.
using DeviceSet = std::vector<DeviceStream>;

/// A scan has a reservation on each of its devices, or on none. The key is the device.
using Reservations = std::map<int, std::shared_ptr<const Reservation>>;

/// How work without a deadline is ranked among frames that have one.
inline constexpr Duration kUnhurried = std::chrono::seconds(1);

/// Makes one graph of a frame's graphs on the devices of a device set, which have one task each. Only the
/// last one's task is called, from within the turns of all: so jobs have given way everywhere, and each
/// device follows its own stream to the frame's end. The jobs of all but the first go into `later_jobs`.
TaskGraph nest(Scheduler& scheduler, std::vector<TaskGraph> graphs, const std::stop_token& stop,
               std::vector<Job>& later_jobs);

/// Issues a graph, and throws if it has failed or been stopped by then.
void issue_or_throw(Scheduler& scheduler, const TaskGraph& graph, const std::stop_token& stop,
                    std::vector<Job>& jobs);

/// Waits for the jobs. Their streams must last until then, since the scheduler watches them.
void await(const std::vector<Job>& jobs);

/// Work that prepares a scan's frames: it may allocate, plan and wait for its streams. The caller
/// reserves its memory.
struct SetUp {
  std::string scan_name;
  std::function<void()> work;
  /// Without this, it runs in pieces only where it could make an admitted scan late, which is faster on a
  /// GPU.
  bool is_always_in_pieces = true;
  Reservations reservations = {};
  std::stop_token stop = {};
};

/// Runs it in the turns of a device set, and throws what it throws.
void run_set_up(Scheduler& scheduler, const DeviceSet& device_set, const SetUp& set_up);

}  // namespace tactus::sched
