// Tables in text files, as spreadsheets save them and people type them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/system/input_file.hpp"

namespace tactus::io {

/// Returns the text as UTF-8 or another superset of ASCII, without a byte-order mark.
std::string read_table_text(const InputFile& file);

struct TextRow {
  std::string_view text;  ///< A row has several lines if a cell in quotes holds line ends.
  int line = 0;           ///< the row's first line, counted from 1
};

/// Rows that hold only separators are left out.
std::vector<TextRow> rows_of(std::string_view text);

/// Returns the likeliest of the separators that the row has outside quotes, or else a space.
char separator_of(std::string_view row);

/// The cells are trimmed, and lose their quotes. Empty cells count, except between spaces.
std::vector<std::string_view> cells_of(std::string_view row, char separator);

}  // namespace tactus::io
