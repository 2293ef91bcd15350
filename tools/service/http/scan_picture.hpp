// The images of live scans, from their MRD messages.
#pragma once

#include <climits>
#include <string>
#include <string_view>
#include <vector>

#include "io/image_sink.hpp"
#include "kernels/extent.hpp"

namespace tactus::service {

struct ScanImage {
  Extent matrix{};
  io::ImageKind kind = io::ImageKind::kMagnitude;  ///< that, kPhase or kDisplay
  std::vector<float> values;                       ///< [y][x]; of a complex image, its magnitude
  float aspect = 1;                                ///< the field of view's width over its height
  Extent full_matrix{};                            ///< before binning
};

/// Throws an Error unless `message` is an image of a type that scans make. A larger one is binned.
ScanImage decode_image(std::string_view message, int longest_side = INT_MAX);

/// A PNG of 8-bit greys, in a window that suits the image.
std::string scan_picture(std::string_view message);

}  // namespace tactus::service
