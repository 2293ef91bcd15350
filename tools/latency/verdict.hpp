#pragma once

#include <optional>
#include <string>

#include "tools/latency/frame_tally.hpp"

namespace tactus::tools {

/// Says whether a scan's frames are on time and, if not, why.
struct TimingVerdict {
  enum class State { kWaiting, kOnTime, kMissing, kSilent, kUnsent, kNoDeadline };

  State state = State::kWaiting;
  std::string summary;
  std::string reason = {};  ///< empty if all is well
  double frames_per_second = 0;
};

const char* name_of(TimingVerdict::State state);

/// Judges the last few seconds of a running scan.
TimingVerdict judge_lately(const FrameStatistics& frames, std::optional<sched::Duration> period,
                           sched::Time now, bool has_pending_frames = false);
TimingVerdict judge_whole_scan(const FrameStatistics& frames);

/// Writes three digits, and no exponent.
std::string ms_text(double ms);

}  // namespace tactus::tools
