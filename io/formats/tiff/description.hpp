// What ImageJ, OME and Tactus say of a TIFF in its ImageDescription.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "io/derivation.hpp"
#include "io/formats/tiff/tiff_file.hpp"

namespace tactus::io {

/// Returns the value in the page's line KEY=VALUE, or nothing if there is no such line.
std::string_view description_entry(const TiffFile& file, std::string_view key);

PixelMeaning read_meaning(const TiffFile& file);

struct TiffStack {
  /// The spacings are those of the stored columns, rows and pages, and 0 where unknown.
  std::array<double, 3> spacing_mm{};
  bool has_length_unit = false;  ///< whether the description gives one; else the spacing may be for printing
  std::optional<double> frame_time_ms;
  int interleaved_series = 1;  ///< the channels or slices that take turns in a hyperstack
  // ImageJ's calibration of the values.
  double slope = 1;
  double intercept = 0;
  bool has_curve = false;  ///< whether the calibration is no straight line
  std::string units;
};

/// The file has to be at its first page.
TiffStack describe_stack(const TiffFile& file);

}  // namespace tactus::io
