// The test of processor demand for earliest-deadline-first without preemption among frames: however the
// frames fall, those that must be done within any stretch of time, and what can be in their way, fit into it.
// Tested by tests/sched/admission_test.cpp.
#pragma once

#include <vector>

#include "sched/options.hpp"

namespace tactus::sched {

/// What a frame may have to wait for beside other frames.
struct DeviceDelays {
  Duration window{};
  Duration yielding{};  ///< until a preempted task has left
  /// A frame without a promise keeps its turn from others of its kind for this long.
  Duration time_slice = std::chrono::milliseconds(5);
};

/// Frames this close together are still covered, so that a scan can make up for one that came late, or have a
/// fast clock.
inline Duration closest_spacing(const ScanDemand& scan) { return scan.period - scan.period / 25; }

/// The share of the device's time that the scan takes.
double load_of(const ScanDemand& scan);

/// Returns for how long other work may hold up a frame without making any late. Throws Refusal, in the name
/// of the last scan. Frames with deadlines below `least_deadline` may be late.
Duration check_schedulable(const std::vector<ScanDemand>& scans, const DeviceDelays& delays,
                           Duration least_deadline = Duration(1));

}  // namespace tactus::sched
