#include "io/mrd/console_pixels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/mrd/frame_attributes.hpp"
#include "io/text/text.hpp"

namespace tactus::io::mrd {

void add_console_attributes(std::string& xml, const ConsolePixels& pixels) {
  // The scanner's own filters leave a quantitative image alone. They would move the zero of signed pixels.
  add_attribute(xml, "DataRole", pixels.intercept != 0 ? "Image</value><value>Quantitative" : "Image");
  add_attribute(xml, "ImageProcessingHistory", "FIRE</value><value>TACTUS");
  add_attribute(xml, "SequenceDescriptionAdditional",
                pixels.output.empty() ? "TACTUS" : "TACTUS_" + xml_escaped(pixels.output));
  add_attribute(xml, "Keep_image_geometry", "1");
  add_attribute(xml, "WindowCenter", fmt::to_string(pixels.window_center));
  add_attribute(xml, "WindowWidth", fmt::to_string(pixels.window_width));
  if (pixels.slope != 1 || pixels.intercept != 0) {
    add_attribute(xml, "RescaleSlope", fmt::to_string(pixels.slope));
    add_attribute(xml, "RescaleIntercept", fmt::to_string(pixels.intercept));
  }
  if (pixels.unit != 0) add_attribute(xml, "ValueScale", fmt::to_string(pixels.unit));
  if (pixels.has_padding) add_attribute(xml, "PixelPaddingValue", "0");
}

void read_console_attributes(std::string_view xml, ConsolePixels& pixels) {
  for_each_attribute(xml, [&](std::string_view name, std::string_view text) {
    if (name == "Output") pixels.output = text;
    const std::optional<double> number = parse_number(text);
    if (!number) return;
    const auto whole = static_cast<std::int32_t>(std::clamp<double>(*number, INT32_MIN, INT32_MAX));
    if (name == "WindowCenter") pixels.window_center = whole;
    if (name == "WindowWidth") pixels.window_width = whole;
    if (name == "RescaleSlope") pixels.slope = *number;
    if (name == "RescaleIntercept") pixels.intercept = *number;
    if (name == "ValueScale") pixels.unit = *number;
    if (name == "PixelPaddingValue") pixels.has_padding = true;
  });
}

void restore_values(ImageView& image, std::vector<float>& floats, std::vector<std::uint16_t>& greys) {
  const ConsolePixels& pixels = *image.console;
  if (image.kind == ImageKind::kDisplay) {
    greys.resize(pixels.stored.size());
    std::ranges::transform(pixels.stored, greys.begin(),
                           [](int stored) { return stored * UINT16_MAX / ConsolePixels::kHighest; });
    image.greys = greys;
    return;
  }
  floats.resize(pixels.stored.size());
  std::ranges::transform(pixels.stored, floats.begin(), [&](float stored) {
    return pixels.has_padding && stored == 0 ? NAN : pixels.unit * (pixels.slope * stored + pixels.intercept);
  });
  image.pixels = floats;
}

}  // namespace tactus::io::mrd
