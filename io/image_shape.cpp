#include "io/image_shape.hpp"

#include <cmath>

namespace tactus::io {

ImageShape shape_of(const ImageView& image, const ScanDescription& scan) {
  ImageShape shape{image.width, image.height, image.kind};
  const auto [x_mm, y_mm] = is_xray(image.kind) ? image.pixel_spacing_mm
                                                : std::array{scan.field_of_view_mm[0] / image.width,
                                                             scan.field_of_view_mm[1] / image.height};
  if (x_mm > 0 && y_mm > 0 && std::isfinite(x_mm + y_mm)) shape.pixel_spacing_mm = {x_mm, y_mm};
  shape.derivation = image.derivation;
  shape.channels = image.channels;
  shape.is_for_console = image.console != nullptr;
  shape.full_scale = image.full_scale;
  return shape;
}

std::optional<double> frame_time_ms(const ScanDescription& scan) {
  const double time_ms = scan.detector ? scan.detector->frame_time_ms.value_or(0) : 0;
  return time_ms > 0 && std::isfinite(time_ms) ? std::optional(time_ms) : std::nullopt;
}

std::span<const std::byte> bytes_of(const ImageView& image) {
  return image.kind == ImageKind::kDisplay ? std::as_bytes(image.greys) : std::as_bytes(image.pixels);
}

std::span<const float> shown_values(const ImageView& image, std::vector<float>& scratch) {
  if (image.kind == ImageKind::kDisplay) {
    scratch.assign(image.greys.begin(), image.greys.end());
    return scratch;
  }
  if (image.kind != ImageKind::kComplex) return image.pixels;
  scratch.resize(image.pixels.size() / 2);
  for (std::size_t i = 0; i < scratch.size(); ++i)
    scratch[i] = std::hypot(image.pixels[2 * i], image.pixels[2 * i + 1]);
  return scratch;
}

std::span<const std::byte> real_bytes_of(const ImageView& image, std::vector<float>& scratch) {
  return image.kind == ImageKind::kComplex ? std::as_bytes(shown_values(image, scratch)) : bytes_of(image);
}

}  // namespace tactus::io
