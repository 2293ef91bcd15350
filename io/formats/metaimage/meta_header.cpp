#include "io/formats/metaimage/meta_header.hpp"

#include <algorithm>
#include <cmath>

#include "io/fail.hpp"
#include "io/formats/metaimage/format.hpp"
#include "io/limits.hpp"
#include "io/system/numbered_name.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

/// Expands "frame%03d.raw FIRST LAST STEP", of which the numbers may be missing from the end.
std::vector<fs::path> counted_files(const fs::path& header, std::string_view pattern, double slices) {
  constexpr double kMostFiles = 1e6;
  constexpr double kHighestNumber = 1e15;
  std::vector<double> range;
  for (std::size_t space = 0; range.size() < 3 && (space = pattern.find_last_of(" \t")) < pattern.size();) {
    const std::optional<double> number = parse_number(pattern.substr(space));
    if (!number) break;
    range.insert(range.begin(), *number);
    pattern = trimmed(pattern.substr(0, space));
  }
  const double first = range.empty() ? 1 : range[0];
  const double last = range.size() > 1 ? range[1] : first + slices - 1;
  const double step = range.size() > 2 ? range[2] : 1;
  const double count = std::floor((last - first) / step) + 1;
  const fs::path path = header.parent_path() / pattern;
  const std::optional<NumberedName> name = find_counter(path);
  if (!name || !(count >= 1 && count <= kMostFiles) || std::min(first, last) < 0 ||
      std::max(first, last) > kHighestNumber) {
    fail_in(header,
            "its ElementDataFile is missing, or no pattern of at most {} files; write one such as "
            "'frame%03d.raw 1 40 1'",
            kMostFiles);
  }
  std::vector<fs::path> files(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < files.size(); ++i)
    files[i] = path.parent_path() / name->with(std::llround(first + i * step));
  return files;
}

}  // namespace

bool is_named_as_metaimage(const fs::path& path) { return is_among(path.extension().native(), ".mha .mhd"); }

bool is_metaimage(const InputFile& file) {
  const std::string start = lower_case(without_byte_order_mark(file.read_text(0, 4096)));
  const std::vector<std::string_view> words =
      split(std::string_view(start).substr(0, start.find('\0')), "=\n");
  return std::any_of(words.begin(), words.end(),
                     [](std::string_view word) { return word == "objecttype" || word == "ndims"; });
}

MetaHeader::MetaHeader(const InputFile& file) : path_(file.path()) {
  const std::string start = file.read_text(0, kMebibyte);
  size_bytes_ = start.size() - without_byte_order_mark(start).size();
  while (!has("ElementDataFile")) {
    if (size_bytes_ == start.size()) fail_as_damaged(path_, "its header has no ElementDataFile");
    const std::size_t end = std::min(start.find('\n', size_bytes_), start.size() - 1) + 1;
    const std::string_view line = std::string_view(start).substr(size_bytes_, end - size_bytes_);
    if (const std::size_t equals = line.find('='); equals != std::string_view::npos) {
      values_[lower_case(trimmed(line.substr(0, equals)))] = trimmed(line.substr(equals + 1));
    }
    size_bytes_ = end;
  }
  // The format ends here, but people add keys at the end, and losing a byte order would go unnoticed.
  if (lower_case(text("ElementDataFile")) == "local" || text("ElementDataFile").starts_with("LIST")) return;
  for (const std::string_view line : split(std::string_view(start).substr(size_bytes_), "\n")) {
    if (const std::size_t equals = line.find('='); equals != std::string_view::npos)
      values_.try_emplace(lower_case(trimmed(line.substr(0, equals))), trimmed(line.substr(equals + 1)));
  }
}

bool MetaHeader::has(std::string_view key) const { return values_.contains(lower_case(key)); }

std::string_view MetaHeader::any_of(std::initializer_list<std::string_view> keys) const {
  return *std::find_if(keys.begin(), keys.end() - 1, [&](std::string_view key) { return has(key); });
}

std::string_view MetaHeader::text(std::string_view key) const {
  if (!has(key)) fail_as_damaged(path_, fmt::format("its header has no {}", key));
  return values_.at(lower_case(key));
}

bool MetaHeader::is_set(std::string_view key) const {
  return has(key) && text(key).find_first_of("Tt1") == 0;
}

std::vector<double> MetaHeader::numbers(std::string_view key, std::size_t count) const {
  const std::vector<std::string_view> words = split(text(key), " \t");
  std::vector<double> values;
  for (const std::string_view word : words) {
    if (const std::optional<double> value = parse_number(word)) values.push_back(*value);
  }
  if (words.size() != count || values.size() != count) {
    fail_in(path_, "{} is {:?}, but has to be {} finite number{}; correct the header", key,
            text(key).substr(0, 100), count, count == 1 ? "" : "s");
  }
  return values;
}

double MetaHeader::number(std::string_view key, double otherwise) const {
  return has(key) ? numbers(key, 1)[0] : otherwise;
}

std::size_t MetaHeader::axes() const {
  constexpr double kMostAxes = 10;
  return std::clamp(numbers("NDims", 1)[0], 1.0, kMostAxes);
}

std::vector<double> MetaHeader::sides() const { return numbers("DimSize", axes()); }

std::vector<double> MetaHeader::spacing() const {
  const std::string_view key = any_of({"ElementSpacing", "ElementSize"});
  return has(key) ? numbers(key, axes()) : std::vector<double>();
}

double MetaHeader::unit_mm() const {
  const std::string_view unit = has("DistanceUnits") ? text("DistanceUnits") : "mm";
  if (unit == "mm" || unit == "?") return 1;
  if (unit != "cm" && unit != "um")
    fail_in(path_, "has the unknown DistanceUnits {:?}; give its lengths in mm", unit.substr(0, 16));
  return unit == "cm" ? 10 : 1e-3;
}

std::vector<fs::path> MetaHeader::data_files() const {
  const std::string_view name = text("ElementDataFile");
  if (lower_case(name) == "local") return {path_};
  std::vector<fs::path> files{path_.parent_path() / name};
  if (std::error_code ignored; fs::is_regular_file(files.front(), ignored)) return files;
  if (name == "LIST" || name.starts_with("LIST ")) {
    files.clear();
    const std::string list = InputFile(path_).read_text(size_bytes_, kMaxHeaderBytes);
    for (const std::string_view line : split(list, "\n")) files.push_back(path_.parent_path() / line);
  } else if (name.find('%') != std::string_view::npos) {
    files = counted_files(path_, name, axes() > 2 ? sides().back() : 1);
  }
  return files;
}

}  // namespace tactus::io
