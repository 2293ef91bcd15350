// Settings are text until they are used, wherever they come from: a protocol file or a command line.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::protocols {

class Settings;

/// The numbers that a setting takes: `count` of them, with commas between.
struct Numbers {
  static constexpr int kAnyCount = 0;

  double least;
  double most;
  bool whole = false;
  int count = 1;
  std::string unit = {};

  static Numbers integers(double lowest, double highest) {
    return {.least = lowest, .most = highest, .whole = true};
  }
  Numbers list(int length = kAnyCount) const { return {least, most, whole, length, unit}; }
  Numbers in(std::string some_unit) const { return {least, most, whole, count, std::move(some_unit)}; }
};

/// Returns no numbers unless the whole text is a list of them with commas.
std::vector<double> parse_numbers(std::string_view text);

/// Something that may hold for the settings with which a scan starts.
struct StartCondition {
  std::string text;  ///< completes "it can change, unless ..." in the manual
  std::function<bool(const Settings&)> holds;
};

StartCondition starts_at(const std::string& name, double value);

/// A setting takes one of its words, or its numbers, or the path of a file, or the text of a JSON object.
struct Setting {
  std::string name;
  std::string default_value;
  std::vector<std::string> words = {};
  std::optional<Numbers> numbers = {};
  std::string meaning = {};  ///< is printed in the manual, so it is one or two whole sentences
  bool takes_file = false;
  bool takes_json = false;  ///< the object is checked only where it is used
  bool is_live = false;     ///< whether it can change while a scan runs, since that needs no new buffers
  std::optional<StartCondition> fixed_if = {};

  /// The first word is the default.
  static Setting choice(std::string name, std::vector<std::string> words, std::string meaning);
  static Setting choice(std::string name, std::vector<std::string> words, Numbers numbers,
                        std::string meaning);
  static Setting flag(std::string name, std::string default_value, std::string meaning);
  /// The default may also be a word, such as "auto".
  static Setting number(std::string name, std::string default_value, Numbers numbers, std::string meaning);
  /// Returns a copy that can change while a scan runs.
  Setting live(std::optional<StartCondition> unless = {}) const;

  bool is_word(std::string_view value) const;
  bool allows(std::string_view value) const;
  /// Returns a text such as "auto or a whole number from 1 to 64".
  std::string expectation() const;
};

/// The values of a fixed list of settings, all of them valid.
class Settings {
 public:
  explicit Settings(std::vector<Setting> known);

  const std::vector<Setting>& known() const { return known_; }
  bool knows(std::string_view name) const { return values_.contains(name); }
  std::vector<std::string> names() const;
  /// Names the settings that can change in a scan that has started with these values.
  std::vector<std::string> changeable() const;

  /// Throws UsageError for a name or value that is not allowed. A relative path starts from `folder`.
  void set(const std::string& name, const std::string& value, const std::filesystem::path& folder = {});

  bool was_set(const std::string& name) const { return given_.contains(name); }
  const std::string& text(const std::string& name) const { return values_.at(name); }
  bool flag(const std::string& name) const { return text(name) == "true"; }
  /// Returns the place of the value among the setting's words, which is past their end for a number.
  int word_index(const std::string& name) const;
  /// Returns no numbers if the value is a word.
  std::vector<double> numbers(const std::string& name) const;
  std::optional<double> number(const std::string& name) const;
  std::optional<std::filesystem::path> file(const std::string& name) const;

 private:
  const Setting& setting(const std::string& name) const;

  std::vector<Setting> known_;
  std::map<std::string, std::string, std::less<>> values_;
  std::set<std::string> given_;
};

/// Says that `name` is unknown, and offers the nearest of `names` if one is near, or else all of them.
std::string unknown_name_message(std::string_view what, std::string_view name,
                                 const std::vector<std::string>& names);

}  // namespace tactus::protocols
