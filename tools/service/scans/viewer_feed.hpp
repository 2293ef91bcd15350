#pragma once

#include <map>
#include <string>

#include "io/image_sink.hpp"
#include "io/net/igtl_server.hpp"
#include "io/stream/volume_assembler.hpp"

namespace tactus::service {

/// Hands one scan's images to the OpenIGTLink viewers, with its slabs as volumes.
class ViewerFeed {
 public:
  ViewerFeed(io::IgtlServer& server, io::ScanDescription scan, std::string name);

  /// `output` is empty for a frame's own image. About `frame_images` messages come at once.
  void push(const io::SharedBytes& message, io::ImageKind kind, const std::string& output, int frame_images);
  /// Sends the volumes that the scan has left incomplete.
  void finish();

 private:
  io::IgtlServer& server_;
  io::ScanDescription scan_;
  std::string name_;
  int frame_images_ = 1;
  std::map<std::string, io::VolumeAssembler> assemblers_;  ///< by output
};

}  // namespace tactus::service
