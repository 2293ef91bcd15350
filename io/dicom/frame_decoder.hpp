#pragma once

#include "io/dicom/file.hpp"
#include "io/dicom/image_attributes.hpp"

namespace tactus::io::dicom {

struct Compression;

/// The frames of a DICOM image, one after the other, with the values as they are stored.
class FrameDecoder {
 public:
  explicit FrameDecoder(const std::filesystem::path& path);

  const File& file() const { return file_; }
  const PixelLayout& layout() const { return layout_; }
  bool is_lossy() const;
  int frames_read() const { return frames_read_; }

  /// Valid until the next call.
  const Raster& next(Notes& notes);

 private:
  void decode_frame();
  void clean_samples();

  File file_;
  PixelLayout layout_;
  const Compression* compression_;  // null for plain pixels
  Raster raster_;
  std::vector<std::byte> encoded_;
  int frames_read_ = 0;
};

}  // namespace tactus::io::dicom
