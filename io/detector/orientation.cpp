#include "io/detector/orientation.hpp"

#include <cstdint>

namespace tactus::io {

PictureOrientation PictureOrientation::of_exif(std::string_view block) {
  constexpr std::uint32_t kOrientationTag = 274;
  constexpr std::size_t kEntryBytes = 12;
  const bool is_big_endian = block.starts_with("MM");
  const auto number = [&](std::size_t start, std::size_t bytes) {
    std::uint32_t value = 0;
    for (std::size_t i = 0; i < bytes && start + bytes <= block.size(); ++i)
      value = value << 8 | static_cast<std::uint8_t>(block[start + (is_big_endian ? i : bytes - 1 - i)]);
    return value;
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t index = 0; index < number(directory, 2); ++index) {
    const std::size_t entry = directory + 2 + index * kEntryBytes;
    if (number(entry, 2) == kOrientationTag) return {static_cast<int>(number(entry + 8, 2))};
  }
  return {};
}

void PictureOrientation::make_upright(Extent stored, Counts& greys) const {
  if (code < 2 || code > 8) return;
  // X and y are those of the stored picture.
  const bool reverses_x = code == 2 || code == 3 || code == 7 || code == 8;
  const bool reverses_y = code == 3 || code == 4 || code == 6 || code == 7;
  const int first = (reverses_x ? stored.width - 1 : 0) + (reverses_y ? stored.area() - stored.width : 0);
  int per_column = reverses_x ? -1 : 1;
  int per_row = reverses_y ? -stored.width : stored.width;
  if (swaps_axes()) std::swap(per_column, per_row);
  const Extent matrix = upright(stored);
  std::visit(
      [&](auto& values) {
        const auto source = values;
        for (int y = 0; y < matrix.height; ++y) {
          for (int x = 0; x < matrix.width; ++x)
            values[y * matrix.width + x] = source[first + x * per_column + y * per_row];
        }
      },
      greys);
}

}  // namespace tactus::io
