#pragma once

#include <memory>
#include <vector>

#include "protocols/scan/placement.hpp"
#include "protocols/scan/scan.hpp"
#include "sched/frames/frame_queue.hpp"

namespace tactus::protocols {

/// Without `delay_ms`, no scan has more frames in flight.
inline constexpr int kMostWorkingSlots = 6;

/// A frame as it came.
struct FrameBuffer {
  io::Frame frame;
  EarlyUpload early;
};

/// A scan's streams, buffers and measured costs. They take time to make, so they can go from one scan to the
/// next.
struct ScanMemory {
  struct DeviceSet {
    std::shared_ptr<DeviceGroup> group;
    std::shared_ptr<Stream> uploads;
    sched::DeviceSet device_streams;
    std::vector<FrameSlot> slots = {};
  };

  ScanMemory(const std::vector<Device>& devices, const Placement& placement,
             Urgency urgency = Urgency::kUrgent);

  Stream& first_stream() const { return device_sets.front().group->stream(0); }
  std::size_t held_bytes() const;
  /// Frees the slots that only a scan with `delay_ms` needs.
  void shrink();
  /// Sets up the next scan, which must be like this one. Only an X-ray scan can do that before its data.
  void stand_by(sched::Scheduler& scheduler, const Protocol& protocol, const io::ScanDescription& scan,
                const io::DetectorFrame& any_image, Timing timing);

  std::vector<DeviceSet> device_sets;
  std::unique_ptr<Stream> early_uploads;
  std::vector<FrameBuffer> buffers;
  std::shared_ptr<ImagePool> images = std::make_shared<ImagePool>();

  // These two hold only for a scan of the same kind.
  std::unique_ptr<Scan> standby;           ///< for the first device set
  std::optional<sched::FrameCosts> costs;  ///< which save the rehearsal
};

}  // namespace tactus::protocols
