// What a picture file says of an X-ray image or a quantity in words, as KEY=VALUE.
#pragma once

#include <fmt/format.h>

#include <string>
#include <utility>
#include <vector>

#include "io/formats/picture/window.hpp"
#include "io/image_kinds.hpp"
#include "io/image_shape.hpp"

namespace tactus::io {

using Marks = std::vector<std::pair<std::string, std::string>>;

inline Marks marks_of(const ImageShape& shape, bool is_held) {
  Marks marks;
  if (is_xray(shape.kind)) marks.emplace_back("pixel_values", name_of(shape.derivation.meaning.values));
  if (shape.derivation.meaning.is_subtracted) marks.emplace_back("subtracted", "1");
  if (shape.derivation.meaning.has_assumed_decades) marks.emplace_back("assumed_decades", "1");
  if (shape.derivation.meaning.is_transmission) marks.emplace_back("transmission", "1");
  if (is_held) marks.emplace_back("held", "1");
  if (const Quantity* quantity = quantity_of(shape.kind)) {
    marks.emplace_back("quantity", quantity->name);
    marks.emplace_back("units", quantity->units);
    // These are ImageJ's keys for the window.
    const Window window = choose_window(shape.kind, {}, shape.full_scale);
    marks.emplace_back("min", fmt::to_string(window.black));
    marks.emplace_back("max", fmt::to_string(window.white));
  }
  return marks;
}

/// Returns the marks for a format that holds the image as seen through a window.
inline Marks marks_of_windowed(ImageShape shape, bool is_held) {
  shape.derivation.meaning.values = PixelValues::kDisplay;
  return marks_of(shape, is_held);
}

/// `mark` gives the value of a key, or nothing.
inline PixelMeaning marked_meaning(const auto& mark) {
  return {pixel_values_named(mark("pixel_values")), mark("subtracted") == "1", mark("assumed_decades") == "1",
          mark("transmission") == "1"};
}

inline std::string as_lines(const Marks& marks) {
  std::string text;
  for (const auto& [key, value] : marks) text.append(key).append("=").append(value).append("\n");
  return text;
}

}  // namespace tactus::io
