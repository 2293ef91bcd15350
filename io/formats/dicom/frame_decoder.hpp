#pragma once

#include "io/formats/dicom/codecs.hpp"
#include "io/formats/dicom/image_attributes.hpp"

namespace tactus::io::dicom {

/// Decodes the frames of a DICOM image one after the other, with the values as they are stored.
class FrameDecoder {
 public:
  explicit FrameDecoder(const std::filesystem::path& path);

  const File& file() const { return file_; }
  const PixelLayout& layout() const { return layout_; }
  bool is_lossy() const { return decode_ != nullptr && syntax_.isLossy(); }
  int frames_read() const { return frames_read_; }

  /// The raster is valid until the next call.
  const Raster& next(Notes& notes);

 private:
  void decode_frame();
  void clean_samples();

  File file_;
  PixelLayout layout_;
  DcmXfer syntax_;
  Decode* decode_;  // null for plain pixels
  Raster raster_;
  std::string encoded_;
  int frames_read_ = 0;
};

}  // namespace tactus::io::dicom
