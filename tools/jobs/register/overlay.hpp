#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "recon/registration/registration.hpp"

namespace tactus::tools {

struct ColourPicture {
  Extent size{};
  std::vector<std::uint8_t> rgb;  ///< [y][x][colour]
};

/// Each view twice, under the edges of its DRR: orange before the registration, and green after it. Masked
/// pixels are blue. Of more than twelve views, twelve are shown.
ColourPicture draw_overlay(std::span<const registration::View> views, const registration::Drrs& drrs);

}  // namespace tactus::tools
