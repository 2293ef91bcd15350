// Settings are text until they are used, wherever they come from: a protocol file or a command line.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::protocols {

/// A comma list of `count` numbers.
struct Numbers {
  static constexpr int kAnyCount = 0;

  double least;
  double most;
  bool whole = false;
  int count = 1;
  std::string unit = {};

  Numbers in(std::string some_unit) const { return {least, most, whole, count, std::move(some_unit)}; }
};

/// Empty unless the whole text is a comma list of numbers.
std::vector<double> parse_numbers(std::string_view text);

/// A setting takes one of its words, or its numbers, or the path of a file, or the text of a JSON object.
struct Setting {
  std::string name;
  std::string default_value;
  std::vector<std::string> words;
  std::optional<Numbers> numbers;
  std::string meaning;
  bool takes_file = false;
  bool takes_json = false;  ///< which is checked where it is used

  bool is_word(std::string_view value) const;
  bool allows(std::string_view value) const;
  /// Such as "auto, or a whole number from 1 to 64".
  std::string expectation() const;
};

/// The values of a fixed list of settings, all of them valid.
class Settings {
 public:
  explicit Settings(std::vector<Setting> known);

  const std::vector<Setting>& known() const { return known_; }
  bool knows(std::string_view name) const { return values_.contains(name); }
  std::vector<std::string> names() const;

  /// Throws UsageError for a name or value that is not allowed. A relative path starts from `folder`.
  void set(const std::string& name, const std::string& value, const std::filesystem::path& folder = {});

  bool was_set(const std::string& name) const { return given_.contains(name); }
  const std::string& text(const std::string& name) const { return values_.at(name); }
  /// Empty if the value is a word.
  std::vector<double> numbers(const std::string& name) const;
  std::optional<double> number(const std::string& name) const;
  std::optional<std::filesystem::path> file(const std::string& name) const;

 private:
  const Setting& setting(const std::string& name) const;

  std::vector<Setting> known_;
  std::map<std::string, std::string, std::less<>> values_;
  std::set<std::string> given_;
};

/// "unknown `what` 'name'", followed by the nearest of `names` if one is near, else by all of them.
std::string unknown_name_message(std::string_view what, std::string_view name,
                                 const std::vector<std::string>& names);

}  // namespace tactus::protocols
