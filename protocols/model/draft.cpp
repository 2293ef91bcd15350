#include "protocols/model/draft.hpp"

#include <cctype>

#include "io/fail.hpp"
#include "protocols/model/presets.hpp"
#include "protocols/model/protocol.hpp"
#include "protocols/model/toml_file.hpp"

namespace tactus::protocols {
namespace {

namespace fs = std::filesystem;
using namespace toml_file;

constexpr int kFormatVersion = 1;
constexpr int kMostAncestors = 16;
constexpr std::size_t kMostSections = 1000;

/// Only a stage's arguments may be tables.
DraftValue value_of(const toml::node& node, bool may_hold_tables = false) {
  const fs::path folder = fs::path(*node.source().path).parent_path();
  const bool has_text = !may_hold_tables || node.is_value();
  DraftValue value{has_text ? entry_of(node) : Entry{{}, place_of(node.source())}, folder};
  if (const toml::array* list = node.as_array()) {
    value.is_list = true;
    for (const toml::node& item : *list)
      value.items.push_back(value_of(item, may_hold_tables && !item.is_array()));
  } else if (const toml::table* table = node.as_table()) {
    for (const auto& [key, field] : *table) value.fields.emplace(key.str(), entry_of(field));
  }
  return value;
}

void read_settings(const toml::node& table, const std::string& stage, int generation, Draft& draft) {
  for (const auto& [key, value] : table_of(table))
    draft.assignments.push_back({stage, std::string(key.str()), value_of(value), generation});
}

/// A stage that changes its kind inherits only its input.
void forget_kind(Section& stage, Draft& draft) {
  std::erase_if(draft.assignments,
                [&](const Assignment& inherited) { return inherited.stage == stage.name.text; });
  std::erase_if(stage.keys, [](const auto& key) { return key.first != "input"; });
}

void read_section(const toml::table& table, const std::string& family, const Entry& name, int generation,
                  Draft& draft) {
  if (name.text.empty() || name.text == "scan")
    name.refuse("a {} cannot be named '{}'; rename it", family, name.text);
  const auto [found, is_new] = draft.sections.try_emplace(name.text, Section{family, name});
  Section& section = found->second;
  if (section.family != family)
    name.refuse("'{}' is a {} already, at {}; rename one", name.text, section.family, section.name.place);
  if (draft.sections.size() > kMostSections)
    name.refuse("a protocol can have at most {} tables", kMostSections);
  section.name = name;
  section.is_inherited = false;
  // A built-in stage that gets a new input moves here, behind the writers of a buffer that it may now read.
  // A stage with buffers of its own keeps its place in the order.
  const bool has_buffers = section.keys.contains("to") || section.keys.contains("arguments");
  if (is_new || (table.contains("input") && !has_buffers))
    section.position = {-generation, table.source().begin.line, table.source().begin.column};
  if (const DraftValue* kind = section.find("kind");
      kind != nullptr && table.contains("kind") && kind->text != entry_of(table.at("kind")).text)
    forget_kind(section, draft);
  for (const auto& [key, value] : table) {
    if (key == "set" && family != "parameter") {
      read_settings(value, name.text, generation, draft);
    } else {
      section.keys.insert_or_assign(std::string(key.str()), value_of(value, key == "arguments"));
    }
  }
}

toml::table parse(const std::string& name, const fs::path& path, SourceFiles& files) {
  try {
    for (const Preset& preset : kPresets) {
      if (preset.name == name) return toml::parse(preset.text, name);
    }
    if (std::error_code ignored; fs::is_regular_file(path, ignored))
      return toml::parse(files.read(path), path.string());
  } catch (const toml::parse_error& error) {
    io::fail("{}: this is no valid TOML in UTF-8: {}", place_of(error.source()), error.description());
  }
  if (path.has_extension()) io::fail("there is no protocol file {}; check the path", path.string());
  throw UsageError(unknown_name_message("protocol", name, built_in_protocols()));
}

void check_version(const toml::table& file, const fs::path& path) {
  if (!file.contains("version"))
    io::fail("{}: the line `version = {}` is missing", path.string(), kFormatVersion);
  if (const Entry version = entry_of(file.at("version")); version.text != std::to_string(kFormatVersion))
    version.refuse("this program reads version {}, not {}; use a newer Tactus", kFormatVersion, version.text);
}

Draft read_generation(const std::string& name, const fs::path& folder, int generation, SourceFiles& files) {
  const fs::path path = folder / name;
  const toml::table file = parse(name, path, files);
  check_version(file, path);
  allow_only(file, {"version", "description", "extends", "takes", "output", "set", "stage", "buffer", "loop",
                    "parameter"});

  Draft draft;
  if (file.contains("extends")) {
    const Entry parent = entry_of(file.at("extends"));
    if (generation == kMostAncestors) parent.refuse("these files extend each other in a circle");
    try {
      draft = read_generation(parent.text, path.parent_path(), generation + 1, files);
    } catch (const UsageError& unknown_name) {
      parent.refuse(unknown_name.what());
    }
    for (auto& section : draft.sections) section.second.is_inherited = true;
  }
  if (file.contains("description")) draft.description = entry_of(file.at("description")).text;
  if (file.contains("takes")) draft.takes = entry_of(file.at("takes"));
  if (file.contains("output")) draft.output = value_of(file.at("output"));
  if (file.contains("set")) read_settings(file.at("set"), {}, generation, draft);
  for (const char* family : {"parameter", "buffer", "stage", "loop"}) {
    if (!file.contains(family)) continue;
    for (const auto& [key, table] : table_of(file.at(family)))
      read_section(table_of(table), family, {std::string(key.str()), place_of(table.source())}, generation,
                   draft);
  }
  return draft;
}

}  // namespace

const DraftValue& Section::require(const std::string& key) const {
  if (!keys.contains(key)) name.refuse("the {} '{}' needs the key `{}`", family, name.text, key);
  return keys.at(key);
}

void Section::allow_only(const std::vector<std::string>& known) const {
  for (const auto& [key, value] : keys) choose({key, value.place}, "key", known);
}

bool Section::flag(const std::string& key) const {
  return keys.contains(key) && choose(keys.at(key), "value", {"false", "true"}) == 1;
}

Draft read_draft(const std::string& name_or_path, SourceFiles& files) {
  return read_generation(name_or_path, {}, 0, files);
}

int choose(const Entry& entry, std::string_view what, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, entry.text);
  if (found == choices.end()) entry.refuse(unknown_name_message(what, entry.text, choices));
  return static_cast<int>(found - choices.begin());
}

bool is_plain_word(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  });
}

std::vector<std::string> built_in_protocols() {
  std::vector<std::string> names;
  for (const Preset& preset : kPresets) names.emplace_back(preset.name);
  return names;
}

}  // namespace tactus::protocols
