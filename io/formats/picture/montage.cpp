#include "io/formats/picture/montage.hpp"

#include <algorithm>
#include <cmath>

namespace tactus::io {
namespace {

constexpr int kMostTilesInOneRow = 4;

}  // namespace

Montage::Montage(const ImageShape& tile, int tiles)
    : tile_(tile),
      columns_(tiles <= kMostTilesInOneRow ? tiles : static_cast<int>(std::ceil(std::sqrt(tiles)))),
      rows_((tiles + columns_ - 1) / columns_),
      greys_(tile.pixels() * columns_ * rows_) {}

void Montage::draw(int tile, std::span<const float> shown, const Window& window) {
  constexpr float kWhite = 255;
  const std::size_t top = tile / columns_ * tile_.height;
  const std::size_t left = tile % columns_ * tile_.width;
  for (int y = 0; y < tile_.height; ++y) {
    for (int x = 0; x < tile_.width; ++x) {
      const float level = (shown[y * tile_.width + x] - window.black) / window.width();
      // NaN fails the comparison and comes out black.
      greys_[(top + y) * width() + left + x] = level > 0 ? std::lrint(kWhite * std::min(level, 1.0F)) : 0;
    }
  }
}

}  // namespace tactus::io
