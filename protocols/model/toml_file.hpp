// Reads TOML so that every complaint names the file and line of its cause.
#pragma once

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <string>
#include <vector>

#include "protocols/model/entry.hpp"
#include "protocols/model/settings.hpp"

namespace tactus::protocols::toml_file {

using protocols::Entry;

inline std::string place_of(const toml::source_region& region) {
  return region.begin.line == 0 ? *region.path : fmt::format("{}:{}", *region.path, region.begin.line);
}

inline Entry entry_of(const toml::node& node) {
  Entry entry{{}, place_of(node.source())};
  if (const toml::array* array = node.as_array()) {
    std::vector<std::string> elements;
    for (const toml::node& element : *array) elements.push_back(entry_of(element).text);
    entry.text = fmt::format("{}", fmt::join(elements, ","));
  } else if (node.is_string()) {
    entry.text = node.as_string()->get();
  } else if (node.is_boolean()) {
    entry.text = node.as_boolean()->get() ? "true" : "false";
  } else if (node.is_integer()) {
    entry.text = std::to_string(node.as_integer()->get());
  } else if (node.is_number()) {
    entry.text = fmt::format("{}", node.value_or(0.0));
  } else {
    entry.refuse("expected a string, a number, true or false here");
  }
  return entry;
}

inline const toml::table& table_of(const toml::node& node) {
  if (!node.is_table()) entry_of(node).refuse("expected a table here");
  return *node.as_table();
}

inline void allow_only(const toml::table& table, const std::vector<std::string>& keys) {
  for (const auto& [key, value] : table) {
    if (std::ranges::count(keys, key.str()) == 0)
      throw Error(place_of(value.source()) + ": " + unknown_name_message("key", key.str(), keys));
  }
}

}  // namespace tactus::protocols::toml_file
