// The names above the columns of a list of defects.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace tactus::io {

struct DefectHeading {
  char separator;
  std::size_t columns = 0;
  std::size_t x = 0;
  std::size_t y = 0;
  std::vector<std::size_t> sizes = {};  ///< the columns of widths, heights and lengths
  std::vector<std::pair<std::size_t, std::size_t>> ranges = {};  ///< the columns of x or y, and of its end
  bool is_plain = false;      ///< whether the names of x and y say nothing else
  bool is_ambiguous = false;  ///< whether several columns could be x or y, or they are lengths
  bool counts_from_one = false;
};

/// Returns nothing unless the row names a column for x and another for y.
std::optional<DefectHeading> parse_defect_heading(std::string_view row);

/// Parses a comment that is, or ends in, just the names, as "Bad pixels (row, column)" does.
std::optional<DefectHeading> parse_heading_in_comment(std::string_view comment);

/// Whether a sentence speaks of the row, and then of the column.
bool mentions_row_first(std::string_view text);

/// Whether it says "1-based", "from 1" or the like for the digit `first`, which is spelled `word`.
bool says_counted_from(std::string_view text, std::string_view first, std::string_view word);

/// Whether the row has only units of pixels and rules, as may follow a heading.
bool is_row_of_units(std::string_view row);

}  // namespace tactus::io
