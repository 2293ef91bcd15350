#include "io/detector/defect_list.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "io/detector/defect_heading.hpp"
#include "io/detector/text_table.hpp"
#include "io/fail.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

using Cells = std::vector<std::string_view>;

/// A pixel, or a whole line where a coordinate is missing.
struct Defect {
  std::optional<std::string_view> x;
  std::optional<std::string_view> y;
};

Cells all_words(std::string_view row) { return split(row, " \t,;|\"()[]"); }

/// Whether `mark` stands where a separator of thousands would, as in 1,100.
bool is_grouped(std::string_view cell, std::string_view mark) {
  const std::size_t at = cell.find(mark);
  return at >= 1 && at <= 2 && cell.size() == at + mark.size() + 3 && cell[0] != '0' &&
         std::ranges::all_of(cell.substr(0, at), is_digit) &&
         std::ranges::all_of(cell.substr(at + mark.size()), is_digit);
}

std::optional<double> number_in(std::string_view cell) {
  std::string text(cell);
  // Spaces of any width and apostrophes can only group digits.
  for (const std::string_view mark : {" ", "\u00a0", "\u202f", "\u2009", "\xA0", "'", "\u2019"}) {
    if (is_grouped(text, mark)) text.erase(text.find(mark), mark.size());
  }
  std::ranges::replace(text, ',', '.');
  return parse_number(text);
}

bool is_number(std::string_view cell) { return number_in(cell).has_value(); }

/// A spreadsheet's errors, such as #REF!, and the #### of a narrow column are no comments.
std::string_view without_comment(std::string_view row) {
  constexpr std::array kErrors{"#DIV/0!", "#N/A",    "#NAME?", "#NULL!", "#NUM!",
                               "#REF!",   "#VALUE!", "###,",   "###;"};
  const std::size_t start = std::min(row.find('#'), row.size());
  const std::string_view rest = row.substr(start);
  const bool is_error = std::ranges::any_of(kErrors, [&](const char* error) {
    return rest.find(error) != std::string_view::npos && rest.find(error) <= rest.find_first_not_of('#') &&
           std::ranges::any_of(row, is_digit);
  });
  return is_error ? row : row.substr(0, start);
}

/// Remarks are comments, Excel's line for the separator, and the fences of a pasted text.
bool is_remark(std::string_view row) {
  const std::string_view start = row.substr(row.starts_with('"') ? 1 : 0);
  return all_words(without_comment(row)).empty() || lower_case(start).starts_with("sep=") ||
         row.starts_with("```");
}

/// Parses "column 100" or "row 20", or in a table "100,,column".
std::optional<Defect> parse_whole_line(std::string_view row) {
  Cells words = all_words(without_comment(row));
  if (words.size() != 2) return std::nullopt;
  if (is_number(words[0]) && cells_of(row, separator_of(row)).size() > 2) std::swap(words[0], words[1]);
  if (!is_number(words[1])) return std::nullopt;
  const std::string kind = lower_case(words[0]);
  if (kind == "column" || kind == "col") return Defect{words[1], {}};
  return kind == "row" ? std::optional(Defect{{}, words[1]}) : std::nullopt;
}

/// Whether the cell has only words of `kinds` and of `others`, and one of the first.
bool is_label(std::string_view cell, std::string_view kinds, std::string_view others) {
  return has_word(cell, kinds) && std::ranges::none_of(cell, is_digit) &&
         std::ranges::all_of(words_of(cell), [&](const std::string& word) {
           return is_among(word, kinds) || is_among(word, others);
         });
}

/// Whether a cell gives the type of its defect as one of `kinds`, as "Dead column" does.
bool has_type(const Cells& cells, std::string_view kinds) {
  return std::ranges::any_of(cells, [&](std::string_view cell) {
    return is_label(cell, kinds, "bad dead hot noisy defect defective full whole");
  });
}

/// Recognizes a spreadsheet's sums. "Mean" and the like may be types of defects, unless they follow numbered
/// rows.
bool is_summary(std::string_view row, std::string_view row_before) {
  const Cells words = all_words(row);
  const Cells words_before = all_words(row_before);
  const bool follows_number = !words_before.empty() && is_number(words_before[0]);
  return is_label(words[0], "total totals subtotal sum summe gesamt", "") ||
         (follows_number && is_label(words[0], "grand mean average median min max count", ""));
}

struct BarePair {
  Defect defect;
  std::ptrdiff_t column;
};

/// Without a heading, a row has to have just two numbers, side by side.
std::optional<BarePair> parse_bare_pair(std::string_view row) {
  row = without_comment(row);
  if (has_word(row, "col column row")) return std::nullopt;
  for (Cells cells : {cells_of(row, separator_of(row)), all_words(row)}) {
    std::erase(cells, "");
    const auto x = std::ranges::find_if(cells, is_number);
    if (std::ranges::count_if(cells, is_number) == 2 && is_number(x[1]))
      return BarePair{{x[0], x[1]}, x - cells.begin()};
  }
  return std::nullopt;
}

class DefectList {
 public:
  DefectList(const std::filesystem::path& path, Extent matrix)
      : path_(path), map_{matrix, std::vector<std::uint8_t>(matrix.area())} {}

  DefectMap read(std::span<const TextRow> rows) {
    const std::size_t top = read_top(rows);
    read_first_index(rows.first(top));
    for (const TextRow& row : rows.subspan(top)) {
      if (is_remark(row.text)) continue;
      if (!defects_.empty() && is_summary(row.text, defects_.back().second.text)) continue;
      std::optional<Defect> defect = parse_whole_line(row.text);
      if (!defect) defect = heading_ ? parse_under_heading(row) : parse_without_heading(row);
      if (defect) {
        defects_.emplace_back(*defect, row);
      } else if (!adopt_heading(row) && !(heading_ && is_row_of_units(row.text))) {
        refuse(row, heading_
                        ? "give x and y as whole numbers, write 'column X' or 'row Y', or put # before it"
                        : "write 'x,y', 'column X' or 'row Y', name further columns in a first line such "
                          "as 'number,x,y,value', or put # before it");
      }
    }
    if (bare_column_) refuse_unclear_order(rows.first(top));
    for (const auto& [defect, row] : defects_) {
      if (defect.x) note_notation(*defect.x, map_.matrix.width);
      if (defect.y) note_notation(*defect.y, map_.matrix.height);
    }
    for (const auto& [defect, row] : defects_) mark(defect, row);
    return std::move(map_);
  }

 private:
  [[noreturn]] void refuse(const TextRow& row, std::string_view remedy) const {
    fail_in(path_, "line {} is {:?}; {}", row.line, row.text.substr(0, 40), remedy);
  }

  bool adopt_heading(const TextRow& row) {
    const std::optional<DefectHeading> heading = parse_defect_heading(without_comment(row.text));
    if (!heading) return false;
    if (heading->is_ambiguous) refuse(row, "name one column x and one y, both in pixels");
    if (bare_column_) refuse(row, "put the names above all defects, and # before other numbers");
    heading_ = heading;
    if (heading->counts_from_one) first_index_ = 1;
    return true;
  }

  /// Takes the titles and the heading, and returns how many rows they are.
  std::size_t read_top(std::span<const TextRow> rows) {
    const auto is_heading = [](const TextRow& row) {
      return !is_remark(row.text) && parse_defect_heading(without_comment(row.text));
    };
    const auto is_surely_defect = [](const TextRow& row) {
      const std::optional<BarePair> pair = parse_bare_pair(row.text);
      return parse_whole_line(row.text) || (pair && pair->column == 0);
    };
    const auto start = std::ranges::find_if(
        rows, [&](const TextRow& row) { return is_heading(row) || is_surely_defect(row); });
    if (start != rows.end() && is_heading(*start)) {
      // A title may name the axes too.
      const auto next = std::find_if(start + 1, rows.end(), [&](const TextRow& row) {
        return is_heading(row) || std::ranges::any_of(cells_of(row.text, separator_of(row.text)), is_number);
      });
      const std::size_t after = next - rows.begin();
      return next != rows.end() && is_heading(*next) ? after : start - rows.begin();
    }
    const auto first = std::ranges::find_if(rows, [&](const TextRow& row) {
      return !is_remark(row.text) && !is_title(row.text, start == rows.end() ? rows.back() : *start);
    });
    if (first == rows.end()) {
      for (const TextRow& row : rows) {
        if (!is_remark(row.text)) refuse(row, "it lists no defects, so write 'x,y', 'column X' or 'row Y'");
      }
    } else {
      for (const TextRow& row : std::span(rows.begin(), first))
        adopt_commented_heading(row.text, first->text);
    }
    return first - rows.begin();
  }

  /// "Panel 4343" is a title above pairs with commas, but may be a mistyped pair among those with spaces.
  static bool is_title(std::string_view row, const TextRow& sample) {
    const Cells words = all_words(row);
    const auto numbers = std::ranges::count_if(words, is_number);
    if (numbers == 0) return true;
    if (is_number(words[0]) || (words.size() == 2 && lower_case(words[0]).starts_with("col"))) return false;
    const char separator = separator_of(row);
    if (separator != ' ') return std::ranges::none_of(cells_of(row, separator), is_number);
    return separator_of(sample.text) != ' ' || (words.size() > 2 && numbers == 1);
  }

  /// NumPy writes "# row col", and a column of counts may be called #.
  void adopt_commented_heading(std::string_view comment, std::string_view first_row) {
    const std::size_t start = comment.find('#');
    if (start == std::string_view::npos) return;
    const std::optional<DefectHeading> heading = parse_heading_in_comment(comment.substr(start + 1));
    if (heading && (parse_whole_line(first_row) ||
                    heading->columns == cells_of(without_comment(first_row), separator_of(first_row)).size()))
      heading_ = heading;
  }

  void read_first_index(std::span<const TextRow> top) {
    for (const TextRow& row : top) {
      if (!says_counted_from(row.text, "1", "one")) continue;
      if (says_counted_from(row.text, "0", "zero"))
        refuse(row, "say only whether the list counts from 0 or from 1");
      first_index_ = 1;
    }
  }

  /// Bare pairs have x first, unless what stands above them may say otherwise.
  void refuse_unclear_order(std::span<const TextRow> top) const {
    const std::string_view first = without_comment(defects_.front().second.text);
    const auto count_cells = [&](std::string_view row) {
      const Cells cells = cells_of(row, separator_of(first));
      return std::ranges::count_if(cells, [](std::string_view cell) { return !cell.empty(); });
    };
    const TextRow* names = nullptr;
    for (const TextRow& row : top) {
      if (mentions_row_first(row.text))
        refuse(row, "tell the order of the numbers in a line 'x,y' or 'y,x' below it");
      if (!is_remark(row.text) && !is_row_of_units(row.text)) names = &row;
    }
    if (names == nullptr) return;
    const std::string_view text = without_comment(names->text);
    const bool is_about_list =
        separator_of(text) == ' ' && has_word(text, "defect defects pixels list map panel");
    if (!is_about_list && std::ranges::none_of(all_words(text), is_number) &&
        count_cells(text) == count_cells(first))
      refuse(*names, "name the columns 'x,y' or 'y,x', or put # before a title");
  }

  std::optional<Defect> parse_without_heading(const TextRow& row) {
    const std::optional<BarePair> pair = parse_bare_pair(row.text);
    if (!pair || pair->column != bare_column_.value_or(pair->column)) return std::nullopt;
    bare_column_ = pair->column;
    return pair->defect;
  }

  std::optional<Defect> parse_under_heading(const TextRow& row) const {
    const char separator = heading_->separator;
    const std::size_t columns = heading_->columns;
    const std::size_t x = heading_->x;
    const std::size_t y = heading_->y;
    const std::size_t last = std::max(x, y);
    // A # may also be part of a text before the numbers.
    for (const std::string_view text : {without_comment(row.text), row.text}) {
      Cells cells = cells_of(text, separator);
      if (cells.size() == 1) cells = cells_of(text, separator_of(text));
      if (columns == 2 && all_words(text).size() == 2 && !is_number(cells[0])) cells = all_words(text);
      if (cells.size() <= last || !(is_number(cells[x]) || is_number(cells[y]))) continue;
      refuse_area(cells, row);
      if (has_type(cells, "column col row line")) return parse_typed_line(cells, row);
      if (!is_number(cells[x]) || !is_number(cells[y])) continue;
      // R leaves its column of counts without a name, and a separator of thousands splits a number.
      const bool is_longer = std::any_of(cells.begin() + std::min(columns, cells.size()), cells.end(),
                                         [](std::string_view cell) { return !cell.empty(); });
      if (is_longer && is_number(cells[last + 1]))
        refuse(row, "it has more columns than the heading, so name each of them");
      return Defect{cells[x], cells[y]};
    }
    return std::nullopt;
  }

  /// An end may or may not belong to the area, and x and y may be its corner or its centre.
  void refuse_area(const Cells& cells, const TextRow& row) const {
    const auto number_at = [&](std::size_t column) {
      return column < cells.size() ? number_in(cells[column]) : std::nullopt;
    };
    const auto is_long = [&](std::size_t size) { return number_at(size) > 1; };
    const auto ends_elsewhere = [&](const auto& range) {
      return number_at(range.second) && number_at(range.second) != number_at(range.first);
    };
    if (std::ranges::any_of(heading_->sizes, is_long) ||
        std::ranges::any_of(heading_->ranges, ends_elsewhere))
      refuse(row, "list each pixel of an area, or write 'column X' or 'row Y' for a whole line");
  }

  /// Parses a row such as "Column,5,0". Any other start than 0 may mean only a part of the line.
  Defect parse_typed_line(const Cells& cells, const TextRow& row) const {
    const std::string_view x = cells[heading_->x];
    const std::string_view y = cells[heading_->y];
    const auto is_start = [&](std::string_view cell) { return !(number_in(cell) > first_index_); };
    const bool is_column = has_type(cells, "column col line") && is_number(x) && is_start(y);
    const bool is_row = has_type(cells, "row line") && is_number(y) && is_start(x);
    if (is_column == is_row)
      refuse(row, "write 'column X' or 'row Y' for a whole line, or list each pixel without that type");
    return is_column ? Defect{x, {}} : Defect{{}, y};
  }

  bool may_be_thousands(std::string_view cell, int side) const {
    return (is_grouped(cell, ".") || is_grouped(cell, ",")) &&
           std::round(1000 * number_in(cell).value()) < side + first_index_;
  }

  /// The other coordinates tell whether 1.000 is one or a thousand.
  void note_notation(std::string_view cell, int side) {
    if (may_be_thousands(cell, side)) return;
    (cell.find_first_of(".,") == std::string_view::npos ? has_integers_ : has_decimals_) = true;
  }

  int coordinate(std::string_view cell, int side, const TextRow& row) const {
    double number = number_in(cell).value();
    const bool is_open = may_be_thousands(cell, side);
    if (is_open && !has_decimals_) number = std::round(1000 * number);
    if (number != std::floor(number) || (is_open && has_integers_ == has_decimals_))
      refuse(row, "give whole numbers of pixels, without a separator of thousands");
    number -= first_index_;
    if (number < 0 || number >= side) {
      fail_in(path_, "line {} lies outside the detector of {} x {}; count from {}, and give x first",
              row.line, map_.matrix.width, map_.matrix.height, first_index_);
    }
    return static_cast<int>(number);
  }

  void mark(const Defect& defect, const TextRow& row) {
    const auto [width, height] = map_.matrix;
    const int left = defect.x ? coordinate(*defect.x, width, row) : 0;
    const int top = defect.y ? coordinate(*defect.y, height, row) : 0;
    for (int y = top; y < (defect.y ? top + 1 : height); ++y)
      std::fill_n(&map_.defects[y * width + left], defect.x ? 1 : width, 1);
  }

  const std::filesystem::path& path_;
  DefectMap map_;
  std::optional<DefectHeading> heading_;
  std::optional<std::ptrdiff_t> bare_column_;  // the column of x, in the rows without a heading
  std::vector<std::pair<Defect, TextRow>> defects_;
  int first_index_ = 0;
  bool has_integers_ = false;
  bool has_decimals_ = false;
};

}  // namespace

DefectMap read_defect_list(const InputFile& file, Extent matrix) {
  const std::string text = read_table_text(file);
  if (text.empty()) fail_in(file.path(), "is empty; export it again");
  return DefectList(file.path(), matrix).read(rows_of(text));
}

}  // namespace tactus::io
