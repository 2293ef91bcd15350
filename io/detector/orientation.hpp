// How TIFF and Exif say that stored rows are to be turned or mirrored.
#pragma once

#include <array>
#include <string_view>

#include "io/scan.hpp"
#include "kernels/extent.hpp"

namespace tactus::io {

struct PictureOrientation {
  int code = 1;  ///< A code outside 1 to 8 leaves the picture as it is.

  /// The Exif block begins with its TIFF header.
  static PictureOrientation of_exif(std::string_view block);

  bool swaps_axes() const { return code >= 5 && code <= 8; }
  Extent upright(Extent stored) const { return swaps_axes() ? Extent{stored.height, stored.width} : stored; }
  std::array<float, 2> upright_spacing(std::array<float, 2> stored) const {
    return swaps_axes() ? std::array{stored[1], stored[0]} : stored;
  }
  void make_upright(Extent stored, Counts& greys) const;
};

}  // namespace tactus::io
