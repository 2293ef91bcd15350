// Frames of k-space to a raw file that Tactus and other programs read. See docs/formats/files.md.
#pragma once

#include <filesystem>
#include <memory>

#include "io/scan.hpp"

namespace tactus::io {

class RawWriter {
 public:
  /// Without finish(), nothing is left on disk.
  virtual ~RawWriter() = default;

  /// Writes noise scans at the dwell time of the frames, before the first frame. Their trajectory may be
  /// empty. cfl has no place for them and leaves them out.
  virtual void write_noise(const Kspace& noise) = 0;
  virtual void write(const KspaceFrame& frame) = 0;
  /// Completes the file and gives it its name.
  virtual void finish() = 0;
};

/// NAME.h5 is ISMRMRD; NAME.cfl is BART's k-space, with its trajectory in NAME_traj.cfl.
std::unique_ptr<RawWriter> create_raw_writer(const std::filesystem::path& path, const ScanDescription& scan,
                                             int coils);

}  // namespace tactus::io
