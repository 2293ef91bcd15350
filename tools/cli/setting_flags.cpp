#include "tools/cli/setting_flags.hpp"

#include <fmt/format.h>

namespace tactus::tools {

Option option_for(const protocols::Setting& setting) {
  std::vector<std::string> values = setting.words;
  if (setting.numbers) values.emplace_back(setting.numbers->count == 3 ? "X,Y,Z" : "N");
  const std::string list = fmt::format("{}", fmt::join(values, "|"));
  const bool is_short = list.size() < 24;
  return {
      setting.name, is_short ? list : "NAME",
      fmt::format("{}{} Default: {}.", is_short ? "" : list + ". ", setting.meaning, setting.default_value)};
}

protocols::Settings settings_from(const Arguments& arguments, std::vector<protocols::Setting> known) {
  protocols::Settings settings(std::move(known));
  for (const std::string& name : settings.names()) {
    if (arguments.has(name)) settings.set(name, arguments.text(name));
  }
  return settings;
}

std::map<std::string, std::string> given_settings(const protocols::Settings& settings) {
  std::map<std::string, std::string> given;
  for (const std::string& name : settings.names()) {
    if (settings.was_set(name)) given[name] = settings.text(name);
  }
  return given;
}

}  // namespace tactus::tools
