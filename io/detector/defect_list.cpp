#include "io/detector/defect_list.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "io/detector/defect_heading.hpp"
#include "io/detector/text_table.hpp"
#include "io/fail.hpp"
#include "io/text.hpp"

namespace tactus::io {
namespace {

using Cells = std::vector<std::string_view>;

/// A pixel, or a whole line where a coordinate is missing.
struct Defect {
  std::optional<std::string_view> x;
  std::optional<std::string_view> y;
};

Cells all_words(std::string_view row) { return split(row, " \t,;|\"()[]"); }

std::optional<double> number_in(std::string_view cell) {
  std::string text(cell);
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

/// Comments, Excel's line for the separator, and the fences of a pasted text.
bool is_remark(std::string_view row) {
  const std::string_view start = row.substr(row.starts_with('"') ? 1 : 0);
  return all_words(without_comment(row)).empty() || lower_case(start).starts_with("sep=") ||
         row.starts_with("```");
}

/// "column 100" or "row 20", or in a table "100,,column".
std::optional<Defect> parse_whole_line(std::string_view row) {
  Cells words = all_words(without_comment(row));
  if (words.size() != 2) return std::nullopt;
  if (is_number(words[0]) && cells_of(row, separator_of(row)).size() > 2) std::swap(words[0], words[1]);
  if (!is_number(words[1])) return std::nullopt;
  const std::string kind = lower_case(words[0]);
  if (kind == "column" || kind == "col") return Defect{words[1], {}};
  return kind == "row" ? std::optional(Defect{{}, words[1]}) : std::nullopt;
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
    for (const TextRow& row : rows.subspan(read_top(rows))) {
      if (is_remark(row.text)) continue;
      std::optional<Defect> defect = parse_whole_line(row.text);
      if (!defect) defect = heading_ ? parse_under_heading(row) : parse_without_heading(row);
      if (defect) {
        mark(*defect, row);
      } else if (!adopt_heading(row) && !(heading_ && is_row_of_units(row.text))) {
        refuse(row, heading_
                        ? "give x and y as whole numbers, write 'column X' or 'row Y', or put # before it"
                        : "write 'x,y', 'column X' or 'row Y', name further columns in a first line such "
                          "as 'number,x,y,value', or put # before it");
      }
    }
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
    } else if (first != rows.begin()) {
      adopt_commented_heading(first[-1].text, first->text);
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
    const std::optional<DefectHeading> heading = parse_defect_heading(comment.substr(start + 1));
    if (heading && heading->is_plain && !heading->is_ambiguous &&
        (parse_whole_line(first_row) ||
         heading->columns == cells_of(without_comment(first_row), separator_of(first_row)).size()))
      heading_ = heading;
  }

  std::optional<Defect> parse_without_heading(const TextRow& row) {
    const std::optional<BarePair> pair = parse_bare_pair(row.text);
    if (!pair || pair->column != bare_column_.value_or(pair->column)) return std::nullopt;
    bare_column_ = pair->column;
    return pair->defect;
  }

  std::optional<Defect> parse_under_heading(const TextRow& row) const {
    const auto& [separator, columns, x, y, sizes, is_plain, is_ambiguous] = *heading_;
    const std::size_t last = std::max(x, y);
    // A # may also be part of a text before the numbers.
    for (const std::string_view text : {without_comment(row.text), row.text}) {
      Cells cells = cells_of(text, separator);
      if (cells.size() == 1) cells = cells_of(text, separator_of(text));
      if (columns == 2 && all_words(text).size() == 2) cells = all_words(text);
      if (cells.size() <= last || !is_number(cells[x]) || !is_number(cells[y])) continue;
      // R leaves its column of counts without a name, and a separator of thousands splits a number.
      const bool is_longer = std::any_of(cells.begin() + std::min(columns, cells.size()), cells.end(),
                                         [](std::string_view cell) { return !cell.empty(); });
      if (is_longer && is_number(cells[last + 1]))
        refuse(row, "it has more columns than the heading, so name each of them");
      for (const std::size_t size : sizes) {
        if (size < cells.size() && number_in(cells[size]) > 1)
          refuse(row, "list each pixel of an area, since x and y may be its corner or its centre");
      }
      return Defect{cells[x], cells[y]};
    }
    return std::nullopt;
  }

  int coordinate(std::string_view cell, int side, const TextRow& row) const {
    const double number = number_in(cell).value();
    const bool may_be_thousands =
        (cell.ends_with(".000") || cell.ends_with(",000")) && number > 0 && 1000 * number < side;
    if (number != std::floor(number) || may_be_thousands)
      refuse(row, "give whole numbers of pixels, without a separator of thousands");
    if (number < 0 || number >= side) {
      fail_in(path_, "line {} lies outside the detector of {} x {}; count from 0, and give x first", row.line,
              map_.matrix.width, map_.matrix.height);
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
  std::optional<std::ptrdiff_t> bare_column_;  // of x, in the rows without a heading
};

}  // namespace

DefectMap read_defect_list(const InputFile& file, Extent matrix) {
  const std::string text = read_table_text(file);
  if (text.empty()) fail_in(file.path(), "is empty; export it again");
  return DefectList(file.path(), matrix).read(rows_of(text));
}

}  // namespace tactus::io
