#include "protocols/model/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>

#include "io/fail.hpp"

namespace tactus::protocols {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      diagonal = std::exchange(
          row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == b[i - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

std::vector<double> parse_numbers(std::string_view text) {
  std::vector<double> numbers;
  const char* end = text.data() + text.size();
  for (const char* at = text.data();; ++at) {
    while (at != end && (*at == ' ' || *at == '+')) ++at;
    const auto [stop, failure] = std::from_chars(at, end, numbers.emplace_back());
    if (failure != std::errc() || (stop != end && *stop != ',')) return {};
    if (stop == end) return numbers;
    at = stop;
  }
}

StartCondition starts_at(const std::string& name, double value) {
  return {fmt::format("{} starts at {}", name, value),
          [=](const Settings& settings) { return settings.number(name) == value; }};
}

Setting Setting::choice(std::string name, std::vector<std::string> words, std::string meaning) {
  return {std::move(name), words.front(), words, std::nullopt, std::move(meaning)};
}

Setting Setting::choice(std::string name, std::vector<std::string> words, Numbers numbers,
                        std::string meaning) {
  return {std::move(name), words.front(), words, std::move(numbers), std::move(meaning)};
}

Setting Setting::flag(std::string name, std::string default_value, std::string meaning) {
  return {std::move(name), std::move(default_value), {"true", "false"}, std::nullopt, std::move(meaning)};
}

Setting Setting::number(std::string name, std::string default_value, Numbers numbers, std::string meaning) {
  std::vector<std::string> words;
  if (parse_numbers(default_value).empty()) words.push_back(default_value);
  return {std::move(name), std::move(default_value), words, std::move(numbers), std::move(meaning)};
}

Setting Setting::live(std::optional<StartCondition> unless) const {
  Setting setting = *this;
  setting.is_live = true;
  setting.fixed_if = std::move(unless);
  return setting;
}

bool Setting::is_word(std::string_view value) const {
  // JSON writers spell a choice such as 90 as 90.0.
  const std::vector<double> number = parse_numbers(value);
  return std::ranges::any_of(words, [&](const std::string& word) {
    return word == value || (!number.empty() && parse_numbers(word) == number);
  });
}

bool Setting::allows(std::string_view value) const {
  if (is_word(value) || (takes_file && !value.empty())) return true;
  if (takes_json) return value.find('{') != std::string_view::npos;
  const std::vector<double> given = parse_numbers(value);
  if (!numbers || given.empty()) return false;
  if (numbers->count != Numbers::kAnyCount && std::ssize(given) != numbers->count) return false;
  return std::all_of(given.begin(), given.end(), [&range = *numbers](double number) {
    return number >= range.least && number <= range.most && (!range.whole || number == std::floor(number));
  });
}

std::string Setting::expectation() const {
  std::vector<std::string> choices = words;
  if (numbers) {
    std::string what = numbers->whole ? "whole number" : "number";
    what = numbers->count == 1 ? "a " + what : what + "s with commas, each";
    if (numbers->count > 1) what = fmt::format("{} {}", numbers->count, what);
    choices.push_back(fmt::format("{} from {} to {}", what, numbers->least, numbers->most));
  }
  if (takes_file) choices.emplace_back("a file");
  if (takes_json) choices.emplace_back("a JSON object");
  if (choices.size() == 1) return choices.front();
  return fmt::format("{} or {}", fmt::join(choices.begin(), choices.end() - 1, ", "), choices.back());
}

Settings::Settings(std::vector<Setting> known) : known_(std::move(known)) {
  for (const Setting& setting : known_) set(setting.name, setting.default_value);
  given_.clear();
}

std::vector<std::string> Settings::names() const {
  std::vector<std::string> names(known_.size());
  std::ranges::transform(known_, names.begin(), &Setting::name);
  return names;
}

std::vector<std::string> Settings::changeable() const {
  std::vector<std::string> live;
  for (const Setting& rules : known_) {
    if (rules.is_live && !(rules.fixed_if && rules.fixed_if->holds(*this))) live.push_back(rules.name);
  }
  return live;
}

const Setting& Settings::setting(const std::string& name) const {
  const auto found = std::ranges::find(known_, name, &Setting::name);
  if (found == known_.end()) throw UsageError(unknown_name_message("setting", name, names()));
  return *found;
}

void Settings::set(const std::string& name, const std::string& value, const std::filesystem::path& folder) {
  const Setting& rules = setting(name);
  if (!rules.allows(value)) {
    io::fail<UsageError>("the setting {} cannot be '{:.1000}'; give {}", name, value, rules.expectation());
  }
  values_[name] = rules.takes_file && !rules.is_word(value) ? (folder / value).string() : value;
  given_.insert(name);
}

std::optional<std::filesystem::path> Settings::file(const std::string& name) const {
  if (!setting(name).takes_file || setting(name).is_word(text(name))) return std::nullopt;
  return text(name);
}

int Settings::word_index(const std::string& name) const {
  const std::vector<std::string>& words = setting(name).words;
  return static_cast<int>(std::ranges::find(words, text(name)) - words.begin());
}

std::vector<double> Settings::numbers(const std::string& name) const { return parse_numbers(text(name)); }

std::optional<double> Settings::number(const std::string& name) const {
  const std::vector<double> values = numbers(name);
  return values.empty() ? std::nullopt : std::optional(values.front());
}

std::string unknown_name_message(std::string_view what, std::string_view name,
                                 const std::vector<std::string>& names) {
  const auto nearest =
      std::ranges::min_element(names, {}, [&](const auto& known) { return edit_distance(name, known); });
  if (nearest != names.end() && edit_distance(name, *nearest) <= 1 + name.size() / 4)
    return fmt::format("unknown {} '{}'; did you mean '{}'?", what, name, *nearest);
  return fmt::format("unknown {} '{}'; choose from: {}", what, name, fmt::join(names, ", "));
}

}  // namespace tactus::protocols
