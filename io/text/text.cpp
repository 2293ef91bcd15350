#include "io/text/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

namespace tactus::io {
namespace {

char lower_letter(char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; }

/// Takes the number off the front of `text`, in a form that compares by value however long it is.
std::pair<std::size_t, std::string_view> take_number(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of('0'), text.size()));
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return {digits.size(), digits};
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string result(text);
  std::transform(result.begin(), result.end(), result.begin(), lower_letter);
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks(" \t\r\n\0", 5);
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    const std::string_view piece = trimmed(text.substr(start, end - start));
    if (!piece.empty()) pieces.push_back(piece);
    start = end + 1;
  }
  return pieces;
}

std::vector<std::string> words_of(std::string_view name) {
  const auto is_small = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  const auto is_letter = [&](char letter) { return is_small(lower_letter(letter)) || (letter & 0x80) != 0; };
  std::vector<std::string> words;
  char before = ' ';
  for (const char letter : name) {
    if (is_letter(letter)) {
      if (!is_letter(before) || (is_small(before) && lower_letter(letter) != letter)) words.emplace_back();
      words.back() += lower_letter(letter);
    }
    before = letter;
  }
  return words;
}

bool is_among(std::string_view word, std::string_view list) {
  return std::ranges::count(split(list, " "), word) > 0;
}

bool has_word(std::string_view name, std::string_view list) {
  return std::ranges::any_of(words_of(name), [&](const std::string& word) { return is_among(word, list); });
}

std::optional<double> parse_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() && std::isfinite(number) ? std::optional(number)
                                                                            : std::nullopt;
}

std::string as_one_line(std::string text, std::size_t most_bytes) {
  std::replace_if(
      text.begin(), text.end(), [](unsigned char letter) { return letter == '\\' || letter < ' '; }, ' ');
  while (most_bytes > 0 && most_bytes < text.size() && (text[most_bytes] & 0xC0) == 0x80) --most_bytes;
  return text.substr(0, most_bytes);
}

std::string xml_escaped(std::string_view text) {
  std::string escaped;
  for (const unsigned char letter : text) {
    if (letter == '<' || letter == '>' || letter == '&') {
      escaped += "&#" + std::to_string(letter) + ";";
    } else {
      escaped += static_cast<char>(letter < ' ' ? ' ' : letter);
    }
  }
  return escaped;
}

std::string csv_cell(const std::string& text) {
  const bool could_be_formula = trimmed(text).find_first_of("=+-@") == 0 || text.find_first_of("\t\r\n") == 0;
  std::string cell = could_be_formula ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::string printable(std::string_view text) {
  std::string escaped = fmt::format("{:?}", text);
  for (std::size_t at = 0; (at = escaped.find('\\', at)) != std::string::npos; ++at) {
    if (escaped[at + 1] == '"' || escaped[at + 1] == '\\') escaped.erase(at, 1);
  }
  return escaped.substr(1, escaped.size() - 2);
}

bool naturally_before(std::string_view a, std::string_view b) {
  const bool spelled_before = a < b;  // settles frame01 against frame1
  while (!a.empty() && !b.empty()) {
    if (is_digit(a[0]) && is_digit(b[0])) {
      const auto in_a = take_number(a);
      const auto in_b = take_number(b);
      if (in_a != in_b) return in_a < in_b;
    } else {
      if (lower_letter(a[0]) != lower_letter(b[0])) return lower_letter(a[0]) < lower_letter(b[0]);
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? spelled_before : a.empty();
}

}  // namespace tactus::io
