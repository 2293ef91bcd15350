#include "io/detector/defect_heading.hpp"

#include <algorithm>

#include "io/detector/text_table.hpp"
#include "io/text.hpp"

namespace tactus::io {
namespace {

bool says_nothing(std::string_view word) {
  return is_among(word, "pixel pixels px pix pos position coord coords coordinate coordinates int");
}

/// How surely a column's name means the axis of that letter; 0 for not at all. In "row,x,y", row is a count.
int rank_as_axis(std::string_view name, const std::string& letter, std::string_view synonyms) {
  const std::string spellings = letter + " " + letter + "pos pos" + letter + " " + letter + "coord";
  int rank = 0;
  bool is_plain = true;
  for (const std::string& word : words_of(name)) {
    const int of_word = is_among(word, spellings) ? 2 : is_among(word, synonyms) ? 1 : 0;
    rank = std::max(rank, of_word);
    is_plain = is_plain && (of_word > 0 || says_nothing(word) || is_among(word, "index idx no number"));
  }
  return rank > 0 && is_plain ? rank + 2 : rank;
}

}  // namespace

std::optional<DefectHeading> parse_defect_heading(std::string_view row) {
  DefectHeading heading{separator_of(row)};
  std::vector<std::string_view> names = cells_of(row, heading.separator);
  if (std::ranges::any_of(names, [](std::string_view name) { return parse_number(name).has_value(); }))
    return std::nullopt;
  if (heading.separator == ' ') {
    // As in "Pixel X Pixel Y".
    std::erase_if(names, [](std::string_view name) {
      const std::vector<std::string> words = words_of(name);
      return !words.empty() && std::ranges::all_of(words, says_nothing);
    });
  }
  const auto find = [&](const std::string& letter, std::string_view synonyms, std::size_t& column) {
    std::vector<int> ranks(names.size() + 1);
    for (std::size_t i = 0; i < names.size(); ++i) ranks[i] = rank_as_axis(names[i], letter, synonyms);
    column = std::ranges::max_element(ranks) - ranks.begin();
    if (ranks[column] == 0) return 0;
    heading.is_ambiguous = heading.is_ambiguous || std::ranges::count(ranks, ranks[column]) > 1 ||
                           has_word(names[column], "mm cm um \u00b5m");
    return ranks[column];
  };
  const int rank = std::min(find("x", "col cols column columns spalte colonne", heading.x),
                            find("y", "row rows line zeile ligne", heading.y));
  if (rank == 0 || heading.x == heading.y) return std::nullopt;
  heading.is_plain = rank > 2;
  heading.columns = names.size();
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (has_word(names[i], "width height w h")) heading.sizes.push_back(i);
  }
  if (heading.sizes.size() < 2) heading.sizes.clear();  // alone, h may be hours
  return heading;
}

bool is_row_of_units(std::string_view row) {
  return std::ranges::none_of(row, is_digit) && std::ranges::all_of(words_of(row), says_nothing);
}

}  // namespace tactus::io
