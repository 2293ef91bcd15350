#pragma once

#include <optional>

#include "sched/time.hpp"

namespace tactus::sched {

enum class Overrun {
  kDrop,  ///< cut iterations, then drop the oldest frame
  kWait,  ///< slow the sender
};

enum class Effort { kFull, kCut };

struct FrameOutlook {
  Time start;  ///< when the device can begin with it
  Time deadline;
  std::optional<Time> next_deadline;  ///< of the frame that waits behind it
  Duration full_cost;
  Duration cut_cost;
};

/// Decides what Overrun::kDrop does with the oldest waiting frame. No effort means to drop it, which happens
/// only when a newer one can take its place: a late image is better than none.
inline std::optional<Effort> choose_effort(const FrameOutlook& frame) {
  const Time full_end = frame.start + frame.full_cost;
  const bool spares_next = !frame.next_deadline || full_end + frame.cut_cost <= *frame.next_deadline;
  if (full_end <= frame.deadline && spares_next) return Effort::kFull;
  if (frame.start + frame.cut_cost <= frame.deadline || !frame.next_deadline) return Effort::kCut;
  return std::nullopt;
}

}  // namespace tactus::sched
