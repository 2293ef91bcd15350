#pragma once

#include "io/mrd/image.hpp"
#include "tools/service/scans/further_images.hpp"
#include "tools/service/service_context.hpp"

namespace tactus::service {

/// Where a scan's frames end: counted, and as images to the sender, the subscribers and the viewers.
class ImageSender {
 public:
  /// `spool` is null unless the images are kept for export.
  ImageSender(const ServiceContext& service, io::Link& sender, ScanRecord& record,
              const io::ScanDescription& scan, sched::Overrun overrun, ImageSpool* spool);

  /// In order. Throws an Error if the scan waits for its sender, and that does not read.
  void deliver(const protocols::FrameSlot& slot, const sched::FrameEnd& end);
  /// From any thread.
  void count(const tools::TimedFrame& frame);

 private:
  io::SharedBytes encode(const protocols::FrameSlot& slot, const sched::FrameEnd& end);
  bool send_patiently(const io::SharedBytes& message);

  const ServiceContext& service_;
  io::Link& sender_;
  ScanRecord& record_;
  sched::Overrun overrun_;
  ImageSpool* spool_;
  std::string igtl_name_;
  io::mrd::ImageDescriber describer_;
  FurtherImages further_;
  std::string attributes_;
};

}  // namespace tactus::service
