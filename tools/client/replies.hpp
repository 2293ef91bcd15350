#pragma once

#include "io/stream/received_image.hpp"
#include "tools/outputs/image_files.hpp"

namespace tactus::client {

/// Writes a service's images, and prints its notes.
class Replies {
 public:
  Replies(tools::ImageFiles& files, io::ScanDescription scan) : files_(files), scan_(std::move(scan)) {}

  void take(const io::mrd::Message& reply);

 private:
  tools::ImageFiles& files_;
  io::ScanDescription scan_;
  io::ReceivedImage image_;
};

}  // namespace tactus::client
