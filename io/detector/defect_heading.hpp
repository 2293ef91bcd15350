// The names above the columns of a list of defects.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

namespace tactus::io {

struct DefectHeading {
  char separator;
  std::size_t columns = 0;
  std::size_t x = 0;
  std::size_t y = 0;
  std::vector<std::size_t> sizes = {};  ///< the columns of widths and heights
  bool is_plain = false;                ///< whether the names of x and y say nothing else
  bool is_ambiguous = false;            ///< whether several columns could be x or y, or they are lengths
};

/// Empty unless the row names a column for x and another for y.
std::optional<DefectHeading> parse_defect_heading(std::string_view row);

/// Whether the row has only units of pixels and rules, as may follow a heading.
bool is_row_of_units(std::string_view row);

}  // namespace tactus::io
