// How an X-ray image relates to the detector's frame that it was made of.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tactus::io {

enum class PixelValues : std::uint8_t {
  kLinear,       ///< in proportion to the dose
  kAttenuation,  ///< the negative logarithm of that, which is a line integral
  kDisplay,      ///< processed to be looked at, so no longer a measurement
};

/// Returns the spelling in files and messages.
constexpr std::string_view name_of(PixelValues values) {
  return std::array{"linear", "attenuation", "display"}[static_cast<int>(values)];
}

/// An unknown name counts as linear.
constexpr PixelValues pixel_values_named(std::string_view name) {
  for (const PixelValues values : {PixelValues::kAttenuation, PixelValues::kDisplay}) {
    if (name == name_of(values)) return values;
  }
  return PixelValues::kLinear;
}

struct PixelMeaning {
  PixelValues values = PixelValues::kLinear;
  bool is_subtracted = false;        ///< whether a mask has been taken out
  bool has_assumed_decades = false;  ///< whether logarithms of an unknown scale were made linear
  bool is_transmission = false;      ///< whether a count of 1 is that of air, as after a flat's correction

  bool operator==(const PixelMeaning&) const = default;
};

/// Where an image lies in the frame, after cropping, binning, flipping and turning. Places are x and y in the
/// frame's pixels, with 0, 0 at the outer corner of its first pixel.
struct PixelMap {
  using Vector = std::array<int, 2>;

  Vector corner{};  ///< the outer corner of the image's first pixel
  Vector column_step{1, 0};
  Vector row_step{0, 1};

  /// The map is unknown for an array that a user's stage has made in another size.
  static PixelMap unknown() { return {{}, {}, {}}; }
  bool is_known() const { return column_step != Vector{}; }

  Vector along(Vector step) const {
    return {step[0] * column_step[0] + step[1] * row_step[0],
            step[0] * column_step[1] + step[1] * row_step[1]};
  }
  /// Returns the map of an image that `next` places in this one.
  PixelMap followed_by(const PixelMap& next) const {
    const Vector shift = along(next.corner);
    return {{corner[0] + shift[0], corner[1] + shift[1]}, along(next.column_step), along(next.row_step)};
  }

  bool operator==(const PixelMap&) const = default;
};

struct Derivation {
  PixelMeaning meaning;
  PixelMap map;

  bool operator==(const Derivation&) const = default;
};

}  // namespace tactus::io
