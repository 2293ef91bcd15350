#include "io/detector/defect_heading.hpp"

#include <algorithm>

#include "io/detector/text_table.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

constexpr std::string_view kEmptyWords =
    "pixel pixels px pix pos position coord coords coordinate coordinates int";
constexpr std::string_view kCountingWords = "index idx no nr num number based indexed zero one";
constexpr std::string_view kEndWords = "end stop to last max";

struct AxisNames {
  std::string_view letter;
  std::string_view synonyms;
  std::string_view
      last_resorts;  ///< These mean the axis only if they are the whole name, and no other column does.
};

constexpr AxisNames kXNames{"x", "col cols column columns spalte colonne colonna columna coluna kolom",
                            "c u h horizontal"};
constexpr AxisNames kYNames{"y", "row rows line zeile ligne riga fila linha rij", "r v vertical"};

bool says_nothing(std::string_view word) { return is_among(word, kEmptyWords); }

/// Like `words_of`, but "rowidx" and "PIXELX" are two words each.
std::vector<std::string> words_of_name(std::string_view name) {
  const auto is_axis = [](std::string_view word) { return is_among(word, "x y row col column line"); };
  const auto is_affix = [](std::string_view word) {
    return says_nothing(word) || is_among(word, kCountingWords) || is_among(word, kEndWords);
  };
  std::vector<std::string> words;
  for (std::string word : words_of(name)) {
    for (std::size_t cut = 1; cut < word.size(); ++cut) {
      const std::string head = word.substr(0, cut);
      const std::string tail = word.substr(cut);
      if ((is_axis(head) && is_affix(tail)) || (says_nothing(head) && is_axis(tail))) {
        words.push_back(head);
        word = tail;
        break;
      }
    }
    words.push_back(word);
  }
  return words;
}

constexpr int kLastResortRank = 1;
constexpr int kPlainRank = 4;

/// Rates how surely a column's name means the axis, with 0 for not at all. In "row,x,y", row is a count.
int rank_as_axis(std::string_view name, const AxisNames& axis) {
  std::vector<std::string> words = words_of_name(name);
  std::erase_if(words,
                [](const std::string& word) { return says_nothing(word) || is_among(word, kCountingWords); });
  if (words.size() == 1 && is_among(words[0], axis.last_resorts)) return kLastResortRank;
  int rank = 0;
  bool is_plain = true;
  for (const std::string& word : words) {
    const int of_word = word == axis.letter ? 3 : is_among(word, axis.synonyms) ? 2 : 0;
    rank = std::max(rank, of_word);
    is_plain = is_plain && of_word > 0;
  }
  return rank > 0 && is_plain ? rank + 2 : rank;
}

/// Finds the columns that make a defect larger than a pixel.
void find_extents(const std::vector<std::string_view>& names, DefectHeading& heading) {
  const auto is_letter = [](std::string_view name) { return has_word(name, "w h"); };
  const bool has_both_letters = std::ranges::count_if(names, is_letter) > 1;  // A lone h may mean hours.
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (i == heading.x || i == heading.y) continue;
    if (has_word(names[i], "width height length len radius") || (has_both_letters && is_letter(names[i])))
      heading.sizes.push_back(i);
    const auto is_end = [](const std::string& word) { return is_among(word, kEndWords); };
    if (std::ranges::none_of(words_of_name(names[i]), is_end)) continue;
    if (rank_as_axis(names[i], kXNames) > 0) heading.ranges.emplace_back(heading.x, i);
    if (rank_as_axis(names[i], kYNames) > 0) heading.ranges.emplace_back(heading.y, i);
  }
}

bool has_lone_number(std::string_view text) {
  return std::ranges::any_of(split(text, " \t,;:=()[]"),
                             [](std::string_view word) { return parse_number(word).has_value(); });
}

std::optional<DefectHeading> parse_names(std::string_view row, char separator) {
  DefectHeading heading{separator};
  std::vector<std::string_view> names = cells_of(row, heading.separator);
  if (std::ranges::any_of(names, [](std::string_view name) { return parse_number(name).has_value(); }))
    return std::nullopt;
  if (heading.separator == ' ') {
    // Some headings repeat the word, as in "Pixel X Pixel Y".
    std::erase_if(names, [](std::string_view name) {
      const std::vector<std::string> words = words_of(name);
      return !words.empty() && std::ranges::all_of(words, says_nothing);
    });
  }
  bool is_plain = true;
  const auto find = [&](const AxisNames& axis, std::size_t& column) {
    std::vector<int> ranks(names.size() + 1);
    for (std::size_t i = 0; i < names.size(); ++i) ranks[i] = rank_as_axis(names[i], axis);
    column = std::ranges::max_element(ranks) - ranks.begin();
    const int rank = ranks[column];
    if (rank == 0) return false;
    is_plain = is_plain && (rank >= kPlainRank || rank == kLastResortRank);
    heading.is_ambiguous = heading.is_ambiguous || std::ranges::count(ranks, rank) > 1 ||
                           has_word(names[column], "mm cm um \u00b5m");
    return true;
  };
  if (!find(kYNames, heading.y)) return std::nullopt;
  if (!find(kXNames, heading.x)) {
    // Detectors are read out line by line, and pixel by pixel within each.
    heading.x = std::ranges::find(names, "pixel", lower_case) - names.begin();
    if (heading.x == names.size() || !has_word(names[heading.y], "line")) return std::nullopt;
  }
  if (heading.x == heading.y) return std::nullopt;
  heading.is_plain = is_plain;
  heading.columns = names.size();
  heading.counts_from_one =
      says_counted_from(names[heading.x], "1", "one") || says_counted_from(names[heading.y], "1", "one");
  find_extents(names, heading);
  return heading;
}

}  // namespace

std::optional<DefectHeading> parse_defect_heading(std::string_view row) {
  // A name may hold a semicolon, as "kind (dead; hot)" does.
  const char separator = separator_of(row);
  const std::optional<DefectHeading> heading = parse_names(row, separator);
  return heading || separator != ';' ? heading : parse_names(row, ',');
}

std::optional<DefectHeading> parse_heading_in_comment(std::string_view comment) {
  std::vector<std::string_view> pieces = split(comment, ":()[]");
  pieces.insert(pieces.begin(), trimmed(comment));
  for (const std::string_view piece : pieces) {
    std::optional<DefectHeading> heading = parse_defect_heading(piece);
    // "Rows: 64, columns: 64" gives a size.
    if (heading && heading->is_plain && !heading->is_ambiguous && !has_lone_number(piece)) return heading;
  }
  return std::nullopt;
}

bool mentions_row_first(std::string_view text) {
  std::string axes;
  for (const std::string& word : words_of_name(text)) {
    if (is_among(word, "x col column")) axes += 'x';
    if (is_among(word, "y row")) axes += 'y';
    if (word == "ray" && axes.ends_with('x')) axes.pop_back();
  }
  return axes == "yx" && !has_lone_number(text);
}

bool says_counted_from(std::string_view text, std::string_view first, std::string_view word) {
  const std::string lower = lower_case(text);
  const std::vector<std::string_view> words = split(lower, " \t,;:_-#\"()[]");
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string_view own = words[at].substr(0, words[at].find_last_not_of('.') + 1);
    if (own != first && own != word) continue;
    if (at + 1 < words.size() && has_word(words[at + 1], "based indexed")) return true;
    if (at > 1 && is_among(words[at - 1], "from at") &&
        is_among(words[at - 2], "x y count counts counted counting start starts starting numbered indexed"))
      return true;
  }
  return false;
}

bool is_row_of_units(std::string_view row) {
  return std::ranges::none_of(row, is_digit) && std::ranges::all_of(words_of(row), says_nothing);
}

}  // namespace tactus::io
