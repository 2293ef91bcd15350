// Images to a file of any format. See docs/formats/files.md.
#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "io/scan.hpp"

namespace tactus::io {

namespace mrd {
struct ConsolePixels;
}

enum class ImageKind {
  kMagnitude,
  kPhase,
  kComplex,
  kTransmission,            ///< X-ray counts, with 1 at the flat field's level
  kDisplay,                 ///< greys from 0 (black) to 65535 (white), to be shown as they are
  kVelocity,                ///< in cm/s
  kTemperatureChange,       ///< in K; NaN where there is no signal
  kTemperatureUncertainty,  ///< the standard deviation of that change, in K
  kThermalDose,             ///< in cumulative equivalent minutes at 43 °C
};

struct ImageView {
  FrameLabel label;
  int width = 0;
  int height = 0;
  ImageKind kind = ImageKind::kMagnitude;
  std::span<const float> pixels;  ///< [y][x]; phase in radians; complex as re, im; empty for kDisplay
  std::span<const std::uint16_t> greys = {};  ///< [y][x], for kDisplay
  /// An X-ray image states its spacing after binning and turning, or 0 if it is unknown.
  std::array<float, 2> pixel_spacing_mm = {};
  Derivation derivation = {};  ///< how an X-ray image was made
  int channels = 1;            ///< follow each other in `pixels`; only kComplex may have several
  const mrd::ConsolePixels* console = nullptr;  ///< if set, is what an MRD image holds in place of the values
  float full_scale = 0;  ///< of a quantity, such as the VENC; 0 takes the usual one of io/image_kinds.hpp
};

/// All images of one sink have the same size and kind, and either all have several channels or none has. Any
/// thread may use it, but only one at a time.
class ImageSink {
 public:
  /// Without finish(), nothing is left on disk.
  virtual ~ImageSink() = default;

  /// The pixels are free again on return.
  virtual void write(const ImageView& image) = 0;
  /// Completes the file and gives it its name. Throws an Error if no image was written.
  virtual void finish() = 0;
};

/// Fails now, before any work is done, if the extension is unknown or its format lacks the channels that the
/// images will have (UsageError), or if the folder is unwritable.
void check_image_output(const std::filesystem::path& path, bool has_channels = false);

/// Chooses the format by the extension. A name with a counter, such as frame_%04d.png, gives one file for
/// each image.
std::unique_ptr<ImageSink> create_image_sink(const std::filesystem::path& path, const ScanDescription& scan);

}  // namespace tactus::io
