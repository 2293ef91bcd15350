// Decodes the images of live scans from their MRD messages.
#pragma once

#include <algorithm>
#include <climits>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "io/formats/picture/window.hpp"
#include "kernels/extent.hpp"

namespace tactus::service {

struct ScanImage {
  Extent matrix{};
  io::ImageKind kind = io::ImageKind::kMagnitude;  ///< kMagnitude, kPhase, kDisplay or a quantity
  std::vector<float> values;                       ///< [y][x]; a complex image gives its magnitudes
  float aspect = 1;                                ///< the field of view's width over its height
  Extent full_matrix{};                            ///< of one channel, before binning
  bool is_tiled = false;                           ///< whether channels lie side by side
  float full_scale = 0;                            ///< of a quantity

  io::Window window() const { return io::choose_window(kind, values, full_scale); }
  /// Spreads `window` over all greys of that type. NaN is black.
  template <class Grey>
  std::vector<Grey> greys(const io::Window& window) const {
    constexpr float kWhite = std::numeric_limits<Grey>::max();
    const float greys_per_unit = window.empty() ? 0 : kWhite / window.width();
    std::vector<Grey> result(values.size());
    std::ranges::transform(values, result.begin(), [&](float value) {
      const float grey = (value - window.black) * greys_per_unit + 0.5F;
      return static_cast<Grey>(grey > 0 ? std::min(grey, kWhite) : 0);
    });
    return result;
  }
};

/// Throws an Error unless `message` is an image of a type that scans make. A larger one is binned, and
/// several channels lie side by side.
ScanImage decode_image(std::string_view message, int longest_side = INT_MAX);

/// Makes a PNG of 8-bit greys, in a window that suits the image.
std::string scan_picture(std::string_view message);

}  // namespace tactus::service
