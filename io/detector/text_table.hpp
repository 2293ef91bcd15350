// Tables in text files, as spreadsheets save them and people type them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/system/input_file.hpp"

namespace tactus::io {

/// The file as UTF-8 or another superset of ASCII, without a byte-order mark.
std::string read_table_text(const InputFile& file);

struct TextRow {
  std::string_view text;  ///< of several lines where a cell in quotes holds line ends
  int line = 0;           ///< the first of them, from 1
};

/// Those that hold more than separators.
std::vector<TextRow> rows_of(std::string_view text);

/// The likeliest of the separators that the row has outside quotes, else a space.
char separator_of(std::string_view row);

/// Trimmed, and without their quotes. Empty cells count, except between spaces.
std::vector<std::string_view> cells_of(std::string_view row, char separator);

}  // namespace tactus::io
