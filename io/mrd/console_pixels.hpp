// Images as python-ismrmrd-server gives them to a Siemens console. See docs/guides/console.md.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/image_sink.hpp"

namespace tactus::io::mrd {

/// An image in integers of 12 bits. A console shows slope · stored + intercept.
struct ConsolePixels {
  static constexpr int kHighest = 4095;

  std::vector<std::int16_t> stored;
  float slope = 1;
  float intercept = 0;  ///< is negative for a phase and for signed values
  float unit = 0;       ///< is what 1 on the console is in the image's own values, or 0 for display greys
  std::int32_t window_center = (kHighest + 1) / 2;
  std::int32_t window_width = kHighest + 1;
  std::uint16_t series = 0;
  std::uint16_t index = 0;   ///< counts the images of that series from 1
  std::string output = {};   ///< names a further output
  bool has_padding = false;  ///< whether a stored 0 stands for NaN
};

/// Adds what a console has to know to an ismrmrdMeta text.
void add_console_attributes(std::string& xml, const ConsolePixels& pixels);
/// Reads the scale and the window of such a text into `pixels`.
void read_console_attributes(std::string_view xml, ConsolePixels& pixels);

/// Gives an image with console pixels the floats or greys that those stand for. They lie in the vectors.
void restore_values(ImageView& image, std::vector<float>& floats, std::vector<std::uint16_t>& greys);

}  // namespace tactus::io::mrd
