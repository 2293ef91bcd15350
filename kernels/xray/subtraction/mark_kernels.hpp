// Says on the image itself when a subtraction or a map is not to be taken at its word.
#pragma once

#include "kernels/image/caption.hpp"
#include "kernels/image/image_expression.hpp"
#include "kernels/range.hpp"
#include "kernels/xray/subtraction/states.hpp"

namespace tactus {

/// Writes a caption near the top of an image of transmission, where even a round field shows it.
struct MarkImage {
  Caption caption;
  Extent matrix;
  Range rows;
  const FrameState* frame;
  const int* is_wanted;
  StorePixel image;

  TACTUS_PORTABLE int dot_px() const { return larger(smaller(matrix.width, matrix.height) / 200, 1); }
  TACTUS_PORTABLE Extent plate() const {
    return {smaller(caption.columns * dot_px(), matrix.width),
            smaller(Caption::kRows * dot_px(), matrix.height / 2)};
  }

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const int column = (matrix.width - plate().width) / 2 + x;
    const int row = matrix.height / 12 + y;
    if (frame->is_held != 0 || *is_wanted == 0 || row < rows.begin || row >= rows.end) return;
    // The plate only dims what is behind it, so a wire stays visible. Both levels lie within the anatomy's
    // usual range, so the automatic window hardly notices them.
    const float behind = smaller(image.pixels[row * image.width + column], frame->level);
    image(column, row, caption.is_letter(x, y, dot_px()) ? frame->level : 0.5F * behind);
  }
};

}  // namespace tactus
