#pragma once

#include <cstdint>
#include <optional>

#include "sched/frames/overrun.hpp"

namespace tactus::sched {

enum class Outcome { kOnTime, kLate, kDropped };

inline const char* name_of(Outcome outcome) {
  constexpr const char* kNames[] = {"on_time", "late", "dropped"};
  return kNames[static_cast<int>(outcome)];
}

enum class DropCause {
  kNone,
  kOverdue,    ///< it could no longer be on time, and a newer frame was waiting
  kQueueFull,  ///< the device, or whoever takes the images, was too far behind
  kScanEnded,  ///< by a failure, or without waiting for its frames
};

inline const char* name_of(DropCause cause) {
  constexpr const char* kNames[] = {"none", "overdue", "queue_full", "scan_ended"};
  return kNames[static_cast<int>(cause)];
}

/// How long an image has waited for later frames.
struct Lookahead {
  int frames = 0;   ///< later frames that it has had
  Duration time{};  ///< from its frame's arrival to that of the frame or the close that released it
};

/// How a frame ended. Each one that is to give an image ends exactly once.
struct FrameEnd {
  std::uint64_t number = 0;  ///< from 0, in the order of arrival
  Outcome outcome = Outcome::kDropped;
  DropCause cause = DropCause::kNone;
  Effort effort = Effort::kFull;
  Time arrival;                  ///< with look-ahead, of the frame or the close that released its image
  std::optional<Time> deadline;  ///< none until the period is known
  Time completion;               ///< when its image was in host memory, or it was dropped
  Time queued;                   ///< when it was handed in
  Duration load_time{};          ///< the host's part of its work
  std::optional<Lookahead> lookahead = {};

  Time own_arrival() const { return lookahead ? arrival - lookahead->time : arrival; }
};

}  // namespace tactus::sched
