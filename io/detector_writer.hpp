// Raw X-ray frames to a Data Exchange HDF5 file. See docs/formats/xray.md.
#pragma once

#include <filesystem>
#include <memory>

#include "io/scan.hpp"

namespace tactus::io {

class DetectorWriter {
 public:
  /// Without finish(), nothing is left on disk.
  virtual ~DetectorWriter() = default;

  virtual void write(const DetectorFrame& frame) = 0;
  virtual void finish() = 0;
};

std::unique_ptr<DetectorWriter> create_detector_writer(const std::filesystem::path& path,
                                                       const ScanDescription& scan);

}  // namespace tactus::io
