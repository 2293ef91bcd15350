// What is known of each kind of image. See docs/formats/files.md.
#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include "io/image_sink.hpp"

namespace tactus::io {

/// What the pixels of a quantitative image measure. NaN stands for a pixel that has no value.
struct Quantity {
  ImageKind kind;
  std::string_view name;         ///< is its spelling in files and messages
  std::string_view label;        ///< is for places that hold at most 16 letters
  std::string_view description;  ///< names the quantity and its unit for a reader
  std::string_view units;        ///< is a UCUM code
  bool is_signed;
  float usual_full_scale;  ///< is shown as white, and its negative or 0 as black

  /// Returns the full scale that an image states, or else the usual one.
  float full_scale(float stated) const { return stated > 1e-6F && stated < 1e9F ? stated : usual_full_scale; }
};

/// Returns null for the kinds that have no fixed scale in physical units.
const Quantity* quantity_of(ImageKind kind);
const Quantity* quantity_named(std::string_view name);

/// Returns what fills an image that was lost. Zero would pass for a measurement of a quantity.
float missing_value(ImageKind kind);

/// Stores a quantity in whole numbers from 1 to `highest`. Greater values saturate, and 0 stands for NaN.
struct PaddedSteps {
  double step;
  int zero;  ///< is stored for the value 0
  int highest;

  int operator()(float value) const {
    if (std::isnan(value)) return 0;
    return static_cast<int>(std::lrint(std::clamp<double>(value / step + zero, 1, highest)));
  }
  double intercept() const { return -zero * step; }
};

}  // namespace tactus::io
