// A few words on a plate, to be drawn into an image.
#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/extent.hpp"

namespace tactus {

/// Has room for ten letters and a space. The value of all zeros has no plate.
struct Caption {
  static constexpr int kRows = 9;

  int columns;
  std::uint64_t rows[kRows];  ///< have their first dot in the lowest bit

  static consteval Caption of(std::string_view text) {
    // Each letter has 7 rows of 5 dots, from the left.
    constexpr std::string_view kLetters = "ADEHKLMNOPRSVY";
    constexpr std::uint8_t kGlyphs[][7] = {
        {14, 17, 17, 31, 17, 17, 17}, {15, 17, 17, 17, 17, 17, 15}, {31, 1, 1, 15, 1, 1, 31},
        {17, 17, 17, 31, 17, 17, 17}, {17, 9, 5, 3, 5, 9, 17},      {1, 1, 1, 1, 1, 1, 31},
        {17, 27, 27, 21, 17, 17, 17}, {17, 19, 19, 21, 25, 25, 17}, {14, 17, 17, 17, 17, 17, 14},
        {15, 17, 17, 15, 1, 1, 1},    {15, 17, 17, 15, 5, 9, 17},   {30, 1, 1, 14, 16, 16, 15},
        {17, 17, 17, 17, 10, 10, 4},  {17, 17, 10, 4, 4, 4, 4}};
    Caption caption{1, {}};
    for (const char letter : text) {
      for (int row = 0; row < 7 && letter != ' '; ++row)
        caption.rows[row + 1] |= std::uint64_t{kGlyphs[kLetters.find(letter)][row]} << caption.columns;
      caption.columns += letter == ' ' ? 3 : 6;
    }
    return caption;
  }

  // Places count from the plate's upper left corner, and `dot_px` is the side of a dot.
  TACTUS_PORTABLE bool covers(int x, int y, int dot_px) const {
    return x < dot_px * columns && y < dot_px * kRows;
  }
  TACTUS_PORTABLE bool is_letter(int x, int y, int dot_px) const {
    return (rows[y / dot_px] >> (x / dot_px) & 1) != 0;
  }
};

}  // namespace tactus
