// A draft is a protocol file merged with those that it extends, before any of its keys is interpreted.
#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "protocols/model/entry.hpp"
#include "protocols/model/source_files.hpp"

namespace tactus::protocols {

struct DraftValue : Entry {
  std::filesystem::path folder;              ///< holds the file that gave the value
  std::vector<DraftValue> items = {};        ///< a list's items, which `text` has with commas
  std::map<std::string, Entry> fields = {};  ///< a table's fields
  bool is_list = false;

  const Entry& entry() const { return *this; }
  /// A value that is no list counts as a list of one.
  std::vector<DraftValue> as_list() const { return is_list ? items : std::vector{*this}; }
};

/// A table such as [stage.NAME].
struct Section {
  std::string family;  ///< stage, buffer, loop or parameter
  Entry name;
  std::map<std::string, DraftValue> keys = {};
  std::tuple<int, int, int> position = {};  ///< minus its file's generation, its line and its column
  bool is_inherited = false;

  const DraftValue* find(const std::string& key) const {
    return keys.contains(key) ? &keys.at(key) : nullptr;
  }
  const DraftValue& require(const std::string& key) const;
  void allow_only(const std::vector<std::string>& known) const;
  bool flag(const std::string& key) const;
};

struct Assignment {
  std::string stage;  ///< is empty if it is for every stage that has the setting
  std::string key;
  DraftValue value;
  int generation;  ///< is 0 in the protocol's own file, 1 in the file that it extends, and so on
};

struct Draft {
  std::string description;
  std::optional<DraftValue> output;
  std::optional<Entry> takes;
  std::map<std::string, Section> sections;
  std::vector<Assignment> assignments;  ///< later ones win
};

Draft read_draft(const std::string& name_or_path, SourceFiles& files);

/// Returns the index of the entry among `choices`, or refuses it.
int choose(const Entry& entry, std::string_view what, const std::vector<std::string>& choices);
/// Whether the name has only letters, digits, _ and -.
bool is_plain_word(std::string_view name);
/// A spreadsheet would take a leading - for a formula.
inline bool is_column_name(std::string_view name) { return is_plain_word(name) && !name.starts_with('-'); }

}  // namespace tactus::protocols
