#include "io/detector/text_table.hpp"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <cstring>

#include "io/fail.hpp"
#include "io/limits.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

constexpr std::string_view kCellEnds = ";\t,| \r\n";

std::string from_utf16(std::string_view bytes) {
  std::u16string text(bytes.size() / 2, 0);
  std::memcpy(text.data(), bytes.data(), 2 * text.size());
  return boost::locale::conv::utf_to_utf<char>(text);
}

/// Finds the first of `letters` outside quotes, or returns the size. A quote that does not enclose a cell is
/// a letter.
std::size_t find_unquoted(std::string_view text, std::string_view letters) {
  const auto ends_cell = [&](std::size_t at) {
    return at >= text.size() || kCellEnds.find(text[at]) != std::string_view::npos;
  };
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (letters.find(text[at]) != std::string_view::npos) return at;
    if (text[at] != '"' || (at > 0 && !ends_cell(at - 1))) continue;
    std::size_t end = text.find('"', at + 1);
    while (end < text.size() - 1 && text[end + 1] == '"') end = text.find('"', end + 2);
    if (end < text.size() && ends_cell(end + 1)) at = end;
  }
  return text.size();
}

}  // namespace

std::string read_table_text(const InputFile& file) {
  if (file.size_bytes() > kMaxHeaderBytes) {
    fail_in(file.path(), "is neither a PNG or TIFF picture nor a text of at most {} MiB; convert it",
            kMaxHeaderBytes / kMebibyte);
  }
  std::string text = file.read_text(0, kMaxHeaderBytes);
  if (text.starts_with("\xFF\xFE")) text = from_utf16(text);  // a spreadsheet's "Unicode text"
  constexpr std::size_t kSignatureBytes = 12;
  if (text.find('\0') < kSignatureBytes)
    fail_in(file.path(), "is neither a PNG or TIFF picture nor a text; save a spreadsheet as CSV");
  return std::string(without_byte_order_mark(text));
}

std::vector<TextRow> rows_of(std::string_view text) {
  std::vector<TextRow> rows;
  for (int line = 1; !text.empty(); ++line) {
    const std::string_view row =
        text.substr(0, text.starts_with('#') ? text.find_first_of("\r\n") : find_unquoted(text, "\r\n"));
    text.remove_prefix(row.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
    if (!split(row, ";,|\"").empty()) rows.push_back({row, line});
    line += std::ranges::count(row, '\n');
  }
  return rows;
}

char separator_of(std::string_view row) {
  for (const std::string_view separator : {";", "\t", ",", "|"}) {
    if (find_unquoted(row, separator) < row.size()) return separator[0];
  }
  return ' ';
}

std::vector<std::string_view> cells_of(std::string_view row, char separator) {
  std::vector<std::string_view> cells;
  for (bool goes_on = true; goes_on;) {
    const std::size_t end = find_unquoted(row, {&separator, 1});
    std::string_view cell = trimmed(row.substr(0, end));
    const bool counts = separator != ' ' || !cell.empty();
    if (cell.size() > 1 && cell.starts_with('"') && cell.ends_with('"'))
      cell = trimmed(cell.substr(1, cell.size() - 2));
    if (counts) cells.push_back(cell);
    goes_on = end < row.size();
    row.remove_prefix(std::min(end + 1, row.size()));
  }
  return cells;
}

}  // namespace tactus::io
