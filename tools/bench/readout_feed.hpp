#pragma once

#include <condition_variable>
#include <mutex>
#include <span>

#include "io/ingest/ingest.hpp"
#include "protocols/scan/live_scan.hpp"
#include "tools/simulate/mri/simulated_scanner.hpp"

namespace tactus::tools {

/// Takes readouts through the assembly of frames and the scheduler to their images, as replay does.
class ReadoutFeed {
 public:
  /// It is called for each task, on a thread of the scan's.
  using TakeImages = std::function<void(const protocols::FrameSlot&)>;

  ReadoutFeed(const Device& device, const protocols::Protocol& protocol, const io::mrd::ScanHeader& header,
              protocols::Timing timing, TakeImages take_images);

  void push(std::span<const SimulatedReadout> readouts);
  /// Returns when all frames so far have given their images.
  void await();
  /// Returns the time that the readouts have spent in being assembled.
  double assembly_ms() const { return assembly_ms_; }

 private:
  io::KspaceFrame& next_frame();
  void start_scan();

  protocols::Protocol protocol_;
  protocols::Timing timing_;
  TakeImages take_images_;
  io::Notes notes_;
  io::Ingest ingest_;
  double assembly_ms_ = 0;
  io::KspaceFrame first_frame_;
  int pushed_ = 0;
  std::mutex mutex_;
  std::condition_variable has_delivered_;
  int delivered_ = 0;
  sched::Scheduler scheduler_;
  std::optional<protocols::LiveScan> scan_;  ///< its threads use the members above
};

}  // namespace tactus::tools
