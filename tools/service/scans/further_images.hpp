#pragma once

#include "io/mrd/image.hpp"
#include "protocols/pipeline/pipeline.hpp"

namespace tactus::service {

/// Makes MRD images of a scan's further outputs, each in a series of its own.
class FurtherImages {
 public:
  explicit FurtherImages(const io::ScanDescription& scan) : unused_(scan) {}

  std::string encode(const protocols::FrameSlot& slot, std::size_t output, std::uint64_t frame,
                     std::optional<std::int64_t> scan_id);

 private:
  io::mrd::ImageDescriber unused_;
  std::map<std::size_t, io::mrd::ImageDescriber> describers_;
  std::vector<float> scratch_;
};

}  // namespace tactus::service
