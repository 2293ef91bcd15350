#pragma once

#include <map>
#include <memory>

#include "protocols/pipeline.hpp"

namespace tactus::protocols {

/// Builds the stages and runs nothing. Throws what does not fit the scan. The CPU can do that for kernels
/// too.
void try_set_up(const Device& device, const Protocol& protocol, const io::ScanDescription& scan,
                const io::Frame& frame);

/// Has room for `before` too.
std::unique_ptr<Inlet> create_inlet(Stream& stream, const io::ScanDescription& scan, const io::Frame& frame,
                                    const std::optional<io::Frame>& before = {});

/// Turns a scan's frames into images. Each slice, contrast and set has a pipeline and state of its own.
class Scan {
 public:
  /// Throws UsageError if the protocol is for another kind of scan or device.
  Scan(std::shared_ptr<DeviceGroup> group, Protocol protocol, io::ScanDescription description,
       Timing timing = Timing::kOff, std::shared_ptr<Stream> uploads = {});
  Scan(Stream& stream, Protocol protocol, io::ScanDescription description, Timing timing = Timing::kOff)
      : Scan(std::make_shared<DeviceGroup>(stream), std::move(protocol), std::move(description), timing) {}

  /// Starts a frame. Its image is in `slot` once `slot.done` has passed. A slot serves one group and
  /// `uploads`. Darks and flats give no image: they return false and leave the slot alone.
  bool submit(const io::Frame& frame, FrameSlot& slot);
  /// The host's part of `submit`. `frame` is free again on return.
  bool load(const io::Frame& frame, FrameSlot& slot, EarlyUpload* early = nullptr);
  /// The device's part. A finished slot can be started once more, straight from its page-locked memory.
  void start(FrameSlot& slot, sched::Effort effort = sched::Effort::kFull);
  /// In its place, from a yielding task.
  void run_yielding(FrameSlot& slot);

  /// From a Tuning of the scan's protocol. It holds from the next frame that is loaded.
  void retune(std::shared_ptr<const Protocol> tuned) { tuned_ = std::move(tuned); }

  /// About how much memory a device will hold once this frame is loaded.
  std::size_t device_bytes(int rank, const io::Frame& frame) const;
  bool can_cut() const;
  /// Waits for the device.
  std::map<io::SeriesKey, Findings> findings() const;

 private:
  struct Series {
    std::unique_ptr<Pipeline> pipeline;
    std::shared_ptr<const Protocol> tuned;
    int frames = 0;
    int setups = 0;
  };

  void set_up(Series& series, const io::Frame& frame, FrameSlot& slot);

  std::shared_ptr<DeviceGroup> group_;
  std::shared_ptr<Stream> uploads_;
  Protocol protocol_;
  std::shared_ptr<const Protocol> tuned_;  ///< null while nothing has changed
  io::ScanDescription description_;
  Timing timing_;
  std::map<io::SeriesKey, Series> series_;
};

}  // namespace tactus::protocols
