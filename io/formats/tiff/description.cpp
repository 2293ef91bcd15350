#include "io/formats/tiff/description.hpp"

#include <algorithm>
#include <cmath>
#include <pugixml.hpp>
#include <vector>

#include "io/formats/picture/marks.hpp"
#include "io/limits.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

/// Returns 0 for a unit that is no length, such as pixels.
double millimetres_in(std::string_view unit) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>(
      {{"nm nanometer nanometre", 1e-6},
       {"um micron microns micrometer micrometre \\u00b5m \u00b5m \u03bcm \xB5m", 1e-3},
       {"mm millimeter millimeters millimetre millimetres", 1},
       {"cm centimeter centimetre", 10},
       {"in inch inches", 25.4},
       {"m meter metre", 1e3}});
  for (const auto& [names, size_mm] : kUnits) {
    if (is_among(lower_case(unit), names)) return size_mm;
  }
  return 0;
}

/// Takes the sizes of a hyperstack's axes, the fastest first. Programs call a lone axis anything.
int count_interleaved(std::vector<double> sizes) {
  std::erase_if(sizes, [](double size) { return !(size > 1); });
  double count = 1;
  for (std::size_t axis = 0; axis + 1 < sizes.size(); ++axis) count *= sizes[axis];
  return static_cast<int>(std::min(count, 1e9));
}

std::optional<double> frame_time_ms(double interval, std::string_view unit) {
  if (!(interval > 0)) return std::nullopt;
  if (unit.starts_with("ms")) return interval;
  return unit.empty() || unit.starts_with('s') ? std::optional(1000 * interval) : std::nullopt;
}

void add_imagej(const TiffFile& file, TiffStack& stack) {
  const auto number = [&](std::string_view key, double otherwise) {
    return parse_number(description_entry(file, key)).value_or(otherwise);
  };
  const std::string_view unit = description_entry(file, "unit");
  if (!unit.empty()) {
    stack.has_length_unit = true;
    const auto unit_mm = [&](std::string_view key) {
      const std::string_view own = description_entry(file, key);
      return millimetres_in(own.empty() ? unit : own);
    };
    const double x = 1.0 / file.field(TIFFTAG_XRESOLUTION, 0.0F);
    const double y = 1.0 / file.field(TIFFTAG_YRESOLUTION, 0.0F);
    // ImageJ leaves out a spacing of 1, which is also what it has when nobody has set one.
    const double z = std::abs(number("spacing", x == 1 && y == 1 ? 1 : 0));
    stack.spacing_mm = {x * unit_mm("unit"), y * unit_mm("yunit"), z * unit_mm("zunit")};
  }
  stack.frame_time_ms = frame_time_ms(number("finterval", 0), description_entry(file, "tunit"));
  // The channels of a page with several samples are its colours.
  const bool is_colour = file.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1) > 1;
  stack.interleaved_series =
      count_interleaved({is_colour ? 1 : number("channels", 1), number("slices", 1), number("frames", 1)});
  stack.has_curve = number("cf", 0) != 0;
  stack.intercept = stack.has_curve ? 0 : number("c0", 0);
  stack.slope = stack.has_curve ? 1 : number("c1", 1);
  stack.units = description_entry(file, "vunit");
}

void add_ome(const TiffFile& file, TiffStack& stack) {
  const char* const text = file.field(TIFFTAG_IMAGEDESCRIPTION, "");
  pugi::xml_document document;
  if (*text != '<' || !document.load_string(text)) return;
  const pugi::xml_node pixels = document.child("OME").child("Image").child("Pixels");
  if (!pixels) return;
  const auto attribute = [&](const std::string& name) { return pixels.attribute(name.c_str()); };
  const auto number = [&](const std::string& name) {
    return parse_number(attribute(name).value()).value_or(0);
  };
  for (int axis = 0; axis < 3; ++axis) {
    const std::string name = std::string("PhysicalSize") + "XYZ"[axis];
    if (number(name) > 0)
      stack.spacing_mm[axis] = number(name) * millimetres_in(attribute(name + "Unit").as_string("um"));
  }
  if (number("PhysicalSizeX") > 0) stack.has_length_unit = true;
  stack.frame_time_ms = frame_time_ms(number("TimeIncrement"), attribute("TimeIncrementUnit").value());
  const int samples = file.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
  std::vector<double> sizes;
  for (const char axis : std::string_view(attribute("DimensionOrder").value())) {
    if (axis != 'X' && axis != 'Y')
      sizes.push_back(number(std::string("Size") + axis) / (axis == 'C' ? samples : 1));
  }
  stack.interleaved_series = count_interleaved(sizes);
}

}  // namespace

std::string_view description_entry(const TiffFile& file, std::string_view key) {
  const std::string_view description = file.field(TIFFTAG_IMAGEDESCRIPTION, "");
  // Other programs may mean other things by the same keys. Our later pages begin with one of our own.
  if (!is_among(description.substr(0, description.find('=')),
                "ImageJ SCIFIO time_ms trigger_ms pixel_values subtracted held"))
    return {};
  for (const std::string_view line : split(description, "\n")) {
    if (line.starts_with(key) && line.substr(key.size()).starts_with('=')) return line.substr(key.size() + 1);
  }
  return {};
}

PixelMeaning read_meaning(const TiffFile& file) {
  return marked_meaning([&](std::string_view key) { return description_entry(file, key); });
}

TiffStack describe_stack(const TiffFile& file) {
  const auto unit = file.field<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
  const double per_mm = unit == RESUNIT_INCH ? 1 / 25.4 : unit == RESUNIT_CENTIMETER ? 0.1 : 0;
  const auto [x_mm, y_mm] = spacing_from_resolution(file.field(TIFFTAG_XRESOLUTION, 0.0F) * per_mm,
                                                    file.field(TIFFTAG_YRESOLUTION, 0.0F) * per_mm);
  TiffStack stack;
  stack.spacing_mm = {x_mm, y_mm, 0};
  // ImageJ takes a resolution in centimetres as a calibration, and Tactus writes it so.
  stack.has_length_unit = unit == RESUNIT_CENTIMETER && !description_entry(file, "ImageJ").empty();
  add_imagej(file, stack);
  add_ome(file, stack);
  for (double& mm : stack.spacing_mm) {
    if (!(mm > 0 && mm <= kMaxDistanceMm)) mm = 0;
  }
  if (stack.spacing_mm[0] == 0 || stack.spacing_mm[1] == 0) stack.spacing_mm = {};
  return stack;
}

}  // namespace tactus::io
