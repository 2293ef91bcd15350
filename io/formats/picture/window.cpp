#include "io/formats/picture/window.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "io/image_kinds.hpp"
#include "io/image_shape.hpp"

namespace tactus::io {
namespace {

/// Sums some of the magnitudes, which is cheap enough for every image.
float rough_level(std::span<const float> pixels) {
  const std::size_t step = pixels.size() / 512 | 1;
  float sum = 0;
  for (std::size_t index = 0; index < pixels.size(); index += step) {
    if (std::isfinite(pixels[index])) sum += std::abs(pixels[index]);
  }
  return sum;
}

}  // namespace

Window choose_window(ImageKind kind, std::span<const float> shown, float full_scale) {
  constexpr float kPi = std::numbers::pi_v<float>;
  constexpr double kPercentile = 0.995;
  constexpr float kHeadroom = 1.1F;
  if (kind == ImageKind::kPhase) return {-kPi, kPi};
  if (kind == ImageKind::kDisplay) return {0, UINT16_MAX};
  if (const Quantity* quantity = quantity_of(kind)) {
    const float white = quantity->full_scale(full_scale);
    return {quantity->is_signed ? -white : 0, white};
  }

  std::vector<float> values;
  for (const float value : shown) {
    if (value > 0 && std::isfinite(value)) values.push_back(value);
  }
  if (values.empty()) return {};
  const auto bright = values.begin() + static_cast<std::ptrdiff_t>(kPercentile * values.size());
  std::nth_element(values.begin(), bright, values.end());
  return {0, kHeadroom * *bright};
}

bool SteadyWindow::follow(const ImageView& image) {
  constexpr float kMostChange = 10;
  const float level = quantity_of(image.kind) != nullptr ? 0 : rough_level(image.pixels);
  if (!window_.empty() && level <= kMostChange * level_ && kMostChange * level >= level_) return false;
  std::vector<float> scratch;
  window_ = choose_window(image.kind, shown_values(image, scratch), image.full_scale);
  level_ = level;
  return true;
}

}  // namespace tactus::io
