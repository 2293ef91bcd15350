#include "io/detector_writer.hpp"

#include "io/formats/file_format.hpp"

namespace tactus::io {

std::unique_ptr<DetectorWriter> create_detector_writer(const std::filesystem::path& path,
                                                       const ScanDescription& scan) {
  return output_format(path, &FileFormat::create_detector_writer).create_detector_writer(path, scan);
}

}  // namespace tactus::io
