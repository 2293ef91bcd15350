#pragma once

namespace tactus::sched {

/// What the scheduler has to know of a frame's work, beside its usual cost.
struct FrameProfile {
  double worst_case_ratio = 1;  ///< see Task
  bool needs_pieces = false;    ///< even on a device of its own, since it may take any time
};

}  // namespace tactus::sched
