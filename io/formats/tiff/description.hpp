// What ImageJ, OME and Tactus say of a TIFF in its ImageDescription.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "io/derivation.hpp"
#include "io/formats/tiff/tiff_file.hpp"

namespace tactus::io {

/// The value in the page's line KEY=VALUE. Empty if it is not there.
std::string_view description_entry(const TiffFile& file, std::string_view key);

PixelMeaning read_meaning(const TiffFile& file);

struct TiffStack {
  std::array<double, 3> spacing_mm{};  ///< of the stored columns, rows and pages; 0 where it is unknown
  bool has_length_unit = false;  ///< whether the description gives one; else the spacing may be for printing
  std::optional<double> frame_time_ms;
  int interleaved_series = 1;  ///< the channels or slices that take turns in a hyperstack
  // ImageJ's calibration of the values.
  double slope = 1;
  double intercept = 0;
  bool has_curve = false;  ///< whether it is no straight line
  std::string units;
};

/// From the first page.
TiffStack describe_stack(const TiffFile& file);

}  // namespace tactus::io
