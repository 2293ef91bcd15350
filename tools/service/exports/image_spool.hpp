#pragma once

#include "io/mrd/message.hpp"
#include "io/stream/scan_recorder.hpp"
#include "tools/service/jobs/quota.hpp"

namespace tactus::service {

/// Keeps a running scan's images for export. No call waits for the disk but `close` and the destructor.
class ImageSpool {
 public:
  /// The options' `on_stop` is also called if the quota is used up.
  ImageSpool(std::string id, const io::RecorderOptions& options, std::string opening, Quota& quota)
      : id_(std::move(id)), on_full_(options.on_stop), claim_(quota), recorder_(options) {
    recorder_.append(io::Packet::of(std::move(opening)));
  }

  const std::string& id() const { return id_; }
  bool has_images() const { return has_images_; }

  /// Call it from one thread at a time. It does not copy the image.
  void append(const io::SharedBytes& image) {
    if (is_full_) return;
    try {
      claim_.take(image->size());
    } catch (const ApiError&) {
      is_full_ = true;
      return on_full_("unsent results fill the limit `export_mib`");
    }
    has_images_ = true;
    recorder_.append({image, *image, {}});
  }

  /// Waits a moment for the file, so that a scan that its client sees ended outlasts a crash.
  void close() {
    std::string last_message;
    io::mrd::append_close(last_message);
    if (!is_full_) recorder_.append(io::Packet::of(std::move(last_message)));
    recorder_.flush(std::chrono::milliseconds(250));
  }

 private:
  std::string id_;
  std::function<void(const std::string& cause)> on_full_;
  Quota::Claim claim_;
  bool has_images_ = false;
  bool is_full_ = false;
  io::ScanRecorder recorder_;
};

}  // namespace tactus::service
