#pragma once

#include <array>
#include <vector>

#include "protocols/scan/scan.hpp"

namespace tactus::tools {

/// Holds a few frames of the C-arm phantom, to be played in a loop.
struct FluoroLoop {
  static constexpr int kFrames = 4;

  explicit FluoroLoop(int side);

  io::ScanDescription description;
  std::vector<io::Frame> darks_and_flats;
  std::vector<io::Frame> images;
};

/// Runs a protocol, calibrated and warm, with each frame of the loop in a page-locked slot.
class FluoroRun {
 public:
  FluoroRun(Stream& stream, const FluoroLoop& loop, const protocols::Protocol& protocol,
            protocols::Timing timing = protocols::Timing::kOff);

  /// These return when the image is in host memory.
  const protocols::FrameSlot& from_slot(int index, sched::Effort effort = sched::Effort::kFull);
  const protocols::FrameSlot& from_ordinary_memory(int index);

  protocols::Findings findings() const { return scan_.findings().begin()->second; }

 private:
  const FluoroLoop& loop_;
  protocols::Scan scan_;
  std::array<protocols::FrameSlot, FluoroLoop::kFrames> slots_;
};

}  // namespace tactus::tools
