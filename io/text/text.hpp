// Names and numbers in ASCII text, whatever the locale.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::io {

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

std::string lower_case(std::string_view text);

/// Removes the white space and NULs around the text.
std::string_view trimmed(std::string_view text);

/// Windows editors put such a mark before UTF-8 text.
std::string_view without_byte_order_mark(std::string_view text);

/// Returns the trimmed pieces between any of the `separators`, and leaves out empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// Returns the runs of letters in a name, in lower case: "pixel" and "x" for "PixelX_2".
std::vector<std::string> words_of(std::string_view name);
/// `list` has spaces between its words.
bool is_among(std::string_view word, std::string_view list);
/// Whether any of `words_of(name)` is in the list.
bool has_word(std::string_view name, std::string_view list);

/// Returns nothing unless the whole text is one finite number.
std::optional<double> parse_number(std::string_view text);

/// Replaces control characters and backslashes by spaces, and cuts the text between UTF-8 characters.
std::string as_one_line(std::string text, std::size_t most_bytes);

/// Escapes the text for the content of an XML element.
std::string xml_escaped(std::string_view text);

/// Quotes the text, such that no spreadsheet takes it for a formula.
std::string csv_cell(const std::string& text);
/// Spells out control characters, so that the text cannot steer a terminal.
std::string printable(std::string_view text);

/// Orders names as people do: regardless of case, and frame2 before frame10.
bool naturally_before(std::string_view a, std::string_view b);

}  // namespace tactus::io
