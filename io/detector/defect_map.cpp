#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "io/calibration_file.hpp"
#include "io/detector/detector_reader.hpp"
#include "io/fail.hpp"
#include "io/limits.hpp"
#include "io/text.hpp"

namespace tactus::io {
namespace {

float commonest(std::vector<float> values) {
  // It is usually that of most pixels, which one pass confirms.
  for (const float guess : {values.front(), values[values.size() / 3]}) {
    if (2 * static_cast<std::size_t>(std::count(values.begin(), values.end(), guess)) > values.size())
      return guess;
  }
  std::sort(values.begin(), values.end());
  float best = 0;
  std::ptrdiff_t most = 0;
  for (auto run = values.begin(); run != values.end();) {
    const auto end = std::upper_bound(run, values.end(), *run);
    if (end - run > most) best = *run;
    most = std::max(most, end - run);
    run = end;
  }
  return best;
}

DefectMap read_picture(const std::filesystem::path& path, OpenDetectorReader* open) {
  Notes unheard;
  DetectorFrame frame;
  FrameStorage storage;
  if (!open(path, unheard)->next(frame, storage)) fail_in(path, "holds no picture; export it again");
  std::vector<float> values;
  std::visit([&](const auto& stored) { values.assign(stored.begin(), stored.end()); }, frame.counts);
  std::replace_if(
      values.begin(), values.end(), [](float value) { return std::isnan(value); }, INFINITY);
  const float good = commonest(values);
  DefectMap map{storage.matrix, std::vector<std::uint8_t>(values.size())};
  std::transform(values.begin(), values.end(), map.defects.begin(),
                 [&](float value) { return value != good; });
  return map;
}

/// A pixel, or a whole line where a coordinate is missing.
struct Defect {
  std::optional<double> x;
  std::optional<double> y;
};

std::optional<Defect> parse_defect(const std::vector<std::string_view>& words) {
  if (words.size() != 2) return std::nullopt;
  const auto whole = [](std::string_view word) {
    const std::optional<double> number = parse_number(word);
    return number && *number == std::floor(*number) ? number : std::nullopt;
  };
  const std::optional<double> second = whole(words[1]);
  if (!second) return std::nullopt;
  const std::string first = lower_case(words[0]);
  if (first == "column") return Defect{second, {}};
  if (first == "row") return Defect{{}, second};
  return whole(first) ? std::optional(Defect{whole(first), second}) : std::nullopt;
}

/// False if it lies outside the map.
bool mark(const Defect& defect, DefectMap& map) {
  const auto [width, height] = map.matrix;
  const double left = defect.x.value_or(0);
  const double top = defect.y.value_or(0);
  if (left < 0 || left >= width || top < 0 || top >= height) return false;
  for (int y = top; y <= defect.y.value_or(height - 1); ++y) {
    for (int x = left; x <= defect.x.value_or(width - 1); ++x) map.defects[y * width + x] = 1;
  }
  return true;
}

/// A spreadsheet's errors, such as #REF!, are no comments.
std::string_view without_comment(std::string_view line) {
  constexpr std::array kErrors{"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
  const std::size_t start = std::min(line.find('#'), line.size());
  const bool is_error = std::any_of(kErrors.begin(), kErrors.end(),
                                    [&](const char* error) { return line.substr(start).starts_with(error); });
  return is_error ? line : line.substr(0, start);
}

/// Of a header line such as "row,col", "Y_pos;X_pos" or "Pixel Y,Pixel X".
bool names_y_first(std::string_view header) {
  const std::string words = lower_case(header);
  for (const std::string_view word : split(words, " \t,;\"'_-.:()[]")) {
    if (word == "x" || word == "xpos" || word.starts_with("col")) return false;
    if (word == "y" || word == "ypos" || word == "line" || word.starts_with("row")) return true;
  }
  return false;
}

DefectMap read_list(const InputFile& file, Extent matrix) {
  const std::string whole = file.read_text(0, kMaxHeaderBytes);
  if (whole.size() < file.size_bytes() || whole.find('\0') != std::string::npos) {
    fail_in(file.path(), "is neither a PNG or TIFF picture nor a UTF-8 text of at most {} MiB; convert it",
            kMaxHeaderBytes / kMebibyte);
  }
  if (whole.empty()) fail_in(file.path(), "is empty; export it again");
  std::string_view text = without_byte_order_mark(whole);

  DefectMap map{matrix, std::vector<std::uint8_t>(matrix.area())};
  bool is_first = true;
  bool y_leads = false;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
    const std::vector<std::string_view> words = split(without_comment(line), " \t,;\"");
    if (words.empty()) continue;
    std::optional<Defect> defect = parse_defect(words);
    const bool is_header =
        std::exchange(is_first, false) && std::none_of(words.begin(), words.end(), parse_number);
    if (is_header) {
      y_leads = names_y_first(without_comment(line));
      continue;
    }
    if (!defect) {
      fail_in(file.path(), "line {} is {:?}; write 'x,y', 'column X' or 'row Y', or put # before a title",
              number, line.substr(0, 40));
    }
    if (y_leads && defect->x && defect->y) std::swap(defect->x, defect->y);
    if (!mark(*defect, map)) {
      fail_in(file.path(), "line {} lies outside the detector of {} x {}; count from 0, and give x first",
              number, matrix.width, matrix.height);
    }
  }
  return map;
}

}  // namespace

DefectMap read_defect_map(const std::filesystem::path& path, Extent matrix) {
  const InputFile file(path);
  OpenDetectorReader* const open = picture_reader_for(file);
  return open != nullptr ? read_picture(path, open) : read_list(file, matrix);
}

}  // namespace tactus::io
