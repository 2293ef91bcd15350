// A volume's values as files hold them.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace tactus::io {

/// The units of a segmentation's volumes. Labels are whole numbers from 0 on.
inline constexpr const char* kLabelUnits = "label";
inline constexpr const char* kProbabilityUnits = "probability";

/// Returns the bits of the narrowest unsigned integer that holds the label.
inline int label_bits(double highest_label) {
  return highest_label < 256 ? 8 : highest_label < 65536 ? 16 : 32;
}

/// Gives labels as integers, and all other values as the floats themselves, which have to outlive it.
class StoredVoxels {
 public:
  StoredVoxels(std::span<const float> values, std::string_view units);

  /// Returns 0 for floats.
  int integer_bits() const { return integer_bits_; }
  std::span<const std::byte> bytes() const { return integer_bits_ > 0 ? integers_ : std::as_bytes(values_); }

 private:
  std::span<const float> values_;
  int integer_bits_ = 0;
  std::vector<std::byte> integers_;
};

}  // namespace tactus::io
