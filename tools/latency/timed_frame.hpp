// Where a frame's time went.
#pragma once

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "sched/frames/frame_end.hpp"

namespace tactus::protocols {
struct FrameSlot;
}

namespace tactus::tools {

/// A frame goes through these in order. All but the last add up to its latency.
enum class PartKind { kAssembly, kQueue, kUpload, kStage, kDownload, kSend };
inline constexpr std::array kPartKindNames{"assembly", "queue", "upload", "stage", "download", "send"};

inline const char* name_of(PartKind kind) { return kPartKindNames[static_cast<int>(kind)]; }

struct Part {
  std::string name;
  PartKind kind;
  double ms;
};

/// Says how a frame ended, and where its time went if that is known.
struct TimedFrame {
  sched::FrameEnd end;
  std::vector<Part> parts = {};

  double latency_ms() const { return sched::to_ms(end.completion - end.arrival); }
  double sum_ms(PartKind first, PartKind last) const;
};

/// Call this for an image that has just been sent, from a scan that times each step.
TimedFrame time_frame(const protocols::FrameSlot& slot, const sched::FrameEnd& end);

/// Sums up a duration over many frames, in constant memory.
struct StepTime {
  std::string name;
  long frames = 0;
  double total_ms = 0;
  double least_ms = INFINITY;
  double most_ms = 0;

  void add(double ms);
  double mean_ms() const { return total_ms / static_cast<double>(frames); }
};

/// Adds a finished frame's steps to those of the same names.
void add_step_times(const protocols::FrameSlot& slot, std::vector<StepTime>& times);

}  // namespace tactus::tools
