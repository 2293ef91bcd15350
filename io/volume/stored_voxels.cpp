#include "io/volume/stored_voxels.hpp"

#include <algorithm>
#include <cstdint>

namespace tactus::io {

StoredVoxels::StoredVoxels(std::span<const float> values, std::string_view units) : values_(values) {
  if (units != kLabelUnits) return;
  integer_bits_ = label_bits(std::ranges::max(values));
  integers_.reserve(values.size() * integer_bits_ / 8);
  for (const float value : values) {
    for (int shift = 0; shift < integer_bits_; shift += 8)
      integers_.push_back(static_cast<std::byte>(static_cast<std::uint32_t>(value) >> shift));
  }
}

}  // namespace tactus::io
