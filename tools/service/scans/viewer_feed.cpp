#include "tools/service/scans/viewer_feed.hpp"

#include <utility>

#include "io/image_kinds.hpp"

namespace tactus::service {

ViewerFeed::ViewerFeed(io::IgtlServer& server, io::ScanDescription scan, std::string name)
    : server_(server), scan_(std::move(scan)), name_(std::move(name)) {}

void ViewerFeed::push(const io::SharedBytes& message, io::ImageKind kind, const std::string& output,
                      int frame_images) {
  // A device's name has 20 bytes, which must tell the outputs and the series apart.
  constexpr std::size_t kMostScanNameBytes = 10;
  frame_images_ = frame_images;
  if (!assemblers_.contains(output)) {
    const std::string name = output.empty() ? name_ : name_.substr(0, kMostScanNameBytes) + " " + output;
    assemblers_.try_emplace(
        output, scan_, io::missing_value(kind),
        [this, name](const io::SharedBytes& image) { server_.publish(image, name, frame_images_); });
  }
  assemblers_.at(output).push(message);
}

void ViewerFeed::finish() {
  for (auto& [output, assembler] : assemblers_) assembler.flush();
}

}  // namespace tactus::service
