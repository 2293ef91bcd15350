// Frames of k-space or of an X-ray detector from a file. See docs/formats/files.md and docs/formats/xray.md.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "io/ingest/readout_options.hpp"
#include "io/mrd/configuration.hpp"
#include "io/scan.hpp"

namespace tactus::io {

/// Says how stored X-ray pixels relate to the dose. kAttenuation means line integrals. kPicture means
/// finished images of any modality, which do not relate to it at all.
enum class IntensityScale { kAuto, kLinear, kLogarithmic, kAttenuation, kPicture };

struct SourceOptions {
  std::filesystem::path trajectory;  ///< a cfl file or a Pulseq sequence, for k-space that holds none
  int matrix = 0;  ///< pixels along the longer side of the same field of view; 0 takes the file's
  TrajectoryUnits trajectory_units = TrajectoryUnits::kAuto;
  IntensityScale intensity = IntensityScale::kAuto;
  /// Logarithmic pixels that bring no table span so many decades of dose, from 0 to their full scale.
  float log_decades = 2;
  std::filesystem::path noise = {};  ///< an ISMRMRD file of noise scans
  ReadoutOptions readouts = {};
  bool unfolds = true;                  ///< whether undersampled Cartesian frames need a reference
  bool joins_encodings = false;         ///< whether a frame has all echoes and sets of its slice
  bool gives_masks = false;             ///< whether the frames that a file names as a mask also come as such
  bool needs_masks = false;             ///< whether it is an Error if the file lacks those frames
  std::optional<double> tick_ms = {};   ///< The unit of time stamps is found from the scan if this is empty.
  bool has_separate_views = false;      ///< whether each frame has its own geometry, so that planes may mix
  bool has_stated_decades = false;      ///< whether `log_decades` is the user's, and no default
  std::filesystem::path sequence = {};  ///< a Pulseq sequence that a setting names; `trajectory` overrides it
  bool pairs_echoes = false;            ///< whether a plane's frames wait for its first two echoes
};

/// Hands out a file's frames. Memory does not grow with the length of the series. Any thread may use it, but
/// only one at a time.
class FrameSource {
 public:
  virtual ~FrameSource() = default;

  /// Fills `frame` with the next one in order of acquisition, and reuses its storage. Returns false at the
  /// end. A file without any frame is an Error.
  virtual bool next(Frame& frame) = 0;
  /// Returns the settings that a recording changed with the frame that next() has just given.
  virtual mrd::Assignments changed_settings() const { return {}; }
  /// The description is complete once next() has returned a frame.
  virtual const ScanDescription& description() const = 0;
  /// Whether the frame that next() has just given had to wait for later readouts of a live scan.
  virtual bool was_held() const { return false; }
  /// Returns the share of the input that has been read, or 0 if its length is unknown.
  virtual double progress() const { return 0; }
  /// Says what has been skipped or assumed so far, in a few lines however long the scan is.
  virtual std::vector<std::string> notes() const = 0;
};

/// Tells the file's kind by its content and opens it read-only. A cfl pair is NAME, NAME.cfl or NAME.hdr.
/// A folder is a series of X-ray pictures. A recording is read by `options`, whatever its own settings say.
std::unique_ptr<FrameSource> open_frame_source(const std::filesystem::path& path,
                                               const SourceOptions& options = {});

}  // namespace tactus::io
