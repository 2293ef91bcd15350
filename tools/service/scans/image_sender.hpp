#pragma once

#include "protocols/scan/image_encoder.hpp"
#include "tools/service/scans/viewer_feed.hpp"
#include "tools/service/service_context.hpp"

namespace tactus::service {

/// Counts a scan's frames as they end, and hands their images to the sender, the subscribers and the viewers.
class ImageSender {
 public:
  /// `spool` is null unless the images are kept for export.
  ImageSender(const ServiceContext& service, io::ClientConnection& sender, ScanRecord& record,
              const io::ScanDescription& scan, sched::Overrun overrun, ImageSpool* spool);

  /// Throws an Error if the scan waits for its sender, and that does not read.
  void deliver(const protocols::FrameSlot& slot, const sched::FrameEnd& end);
  /// Call it when no more frames will be delivered.
  void finish();
  /// Any thread may call it.
  void count(const tools::TimedFrame& frame);

 private:
  bool send_patiently(const io::SharedBytes& message);

  const ServiceContext& service_;
  io::ClientConnection& sender_;
  ScanRecord& record_;
  sched::Overrun overrun_;
  ImageSpool* spool_;
  std::optional<ViewerFeed> viewers_;
  protocols::ImageEncoder encoder_;
  std::optional<protocols::ImageEncoder> console_encoder_;  ///< makes the sender's images for pixels=int16
};

}  // namespace tactus::service
