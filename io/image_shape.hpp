#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "io/image_sink.hpp"

namespace tactus::io {

inline bool is_xray(ImageKind kind) {
  return kind == ImageKind::kTransmission || kind == ImageKind::kDisplay;
}

/// What all images of one sink have in common.
struct ImageShape {
  int width = 0;
  int height = 0;
  ImageKind kind = ImageKind::kMagnitude;
  std::array<float, 2> pixel_spacing_mm{};  ///< along a row, then along a column; zeros if unknown
  Derivation derivation = {};
  int channels = 1;
  bool is_for_console = false;  ///< whether they have console pixels
  float full_scale = 0;         ///< as the first image states it

  std::size_t pixels() const { return static_cast<std::size_t>(width) * height; }
  bool has_spacing() const { return pixel_spacing_mm[0] > 0; }
};

/// An X-ray image brings its pixel spacing; an MR image spans the scan's field of view.
ImageShape shape_of(const ImageView& image, const ScanDescription& scan);

std::optional<double> frame_time_ms(const ScanDescription& scan);

/// Returns the image's `greys` or `pixels`, whichever its kind has.
std::span<const std::byte> bytes_of(const ImageView& image);

/// Returns one float for each pixel, and a complex image gives its magnitude. The floats lie in the image or
/// in `scratch`.
std::span<const float> shown_values(const ImageView& image, std::vector<float>& scratch);

/// Returns the greys of kDisplay, or else the shown values, for formats without complex numbers.
std::span<const std::byte> real_bytes_of(const ImageView& image, std::vector<float>& scratch);

}  // namespace tactus::io
