#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "io/formats/picture/window.hpp"
#include "io/image_shape.hpp"

namespace tactus::io {

/// An 8-bit grey picture with one tile a series: side by side, and in rows when there are many.
class Montage {
 public:
  Montage(const ImageShape& tile, int tiles);

  void draw(int tile, std::span<const float> shown, const Window& window);

  int width() const { return columns_ * tile_.width; }
  int height() const { return rows_ * tile_.height; }
  std::span<std::uint8_t> greys() { return greys_; }

 private:
  ImageShape tile_;
  int columns_;
  int rows_;
  std::vector<std::uint8_t> greys_;
};

}  // namespace tactus::io
