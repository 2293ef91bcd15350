#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/extent.hpp"

namespace tactus {

/// What is known of each pixel of a detector, on the host. All maps are [y][x], of the whole matrix.
/// Transmission = (count − offset − offset_per_kelvin · (temperature − temperature_c)) / flat.
struct Calibration {
  Extent matrix{};
  std::vector<float> offset;             ///< in counts
  std::vector<float> flat;               ///< in counts above the offset
  std::vector<std::uint8_t> defects;     ///< non-zero where a pixel is to be replaced
  std::vector<float> offset_per_kelvin;  ///< empty unless the darks span several temperatures
  std::optional<float> temperature_c;    ///< is the temperature at which `offset` holds
  int darks = 0;                         ///< frames that went into it
  int flats = 0;
  float read_noise = 0;  ///< is the usual pixel's deviation in a dark, in counts; 0 if unknown

  int count_defects() const { return std::ssize(defects) - std::count(defects.begin(), defects.end(), 0); }
};

}  // namespace tactus
