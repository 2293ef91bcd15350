#include "protocols/scan/scan_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "io/text/text.hpp"

namespace tactus::protocols {

using io::mrd::Assignments;

std::string setting_name(const std::string& key) { return key.substr(key.rfind('.') + 1); }

bool overrides(const Assignments& given, const std::string& key) {
  return std::ranges::any_of(
      given, [&](const auto& setting) { return setting.first == key || setting.first == setting_name(key); });
}

bool names_sequence(const std::string& key, const std::string& value) {
  return key == "trajectory" && value != "none";
}

bool names_file(const Protocol& protocol, const std::string& key, const std::string& value) {
  if (names_sequence(key, value)) return true;
  for (const ProtocolStage& stage : protocol.stages) {
    for (const Setting& setting : stage.settings.known()) {
      const bool is_meant = key == setting.name || key == stage.name + "." + setting.name;
      if (is_meant && setting.takes_file && !setting.is_word(value)) return true;
    }
  }
  return false;
}

Protocol ScanSettings::before_data() {
  if (named_) return configured(*named_);
  // A map from the echoes changes how the data are read, and only spirals and spokes can have one.
  const auto asks_for_echoes = [](const Assignments& settings) {
    return std::ranges::any_of(settings, [](const auto& given) {
      return setting_name(given.first) == "field_map" && given.second == "echoes";
    });
  };
  const bool is_implied = std::ranges::any_of(std::array{parameters_, own_, command_line_}, asks_for_echoes);
  return configured(is_implied ? load_protocol(default_protocol({})) : Protocol{});
}

Protocol ScanSettings::for_scan(const io::ScanDescription& scan, const io::Frame& /*first_frame*/) {
  // A cine's phases come all at once, so a queue that drops frames would lose most of them.
  if (scan.is_segmented_cine && usual_overrun_) usual_overrun_ = sched::Overrun::kWait;
  Protocol protocol = configured(named_ ? *named_ : load_protocol(default_protocol(scan)));
  // A console sends parameters of its own, so these do no harm. But one may be a misspelt setting.
  constexpr std::size_t kMostBytes = 200;
  std::string unknown;
  for (const auto& [key, value] : parameters_) {
    if (!protocol.knows(key)) unknown += (unknown.empty() ? "" : ", ") + key;
  }
  if (!unknown.empty()) {
    notes_.say(fmt::format("JSON parameters that are no settings of {} are not used: {}", protocol.name,
                           io::as_one_line(unknown, kMostBytes)));
  }
  return protocol;
}

Assignments ScanSettings::parameters_for(const Protocol& protocol) const {
  Assignments settings = parameters_;
  std::erase_if(settings, [&](const auto& given) {
    return !protocol.knows(given.first) || overrides(own_, given.first);
  });
  return settings;
}

Protocol ScanSettings::configured(Protocol protocol) {
  if (usual_overrun_ && !protocol.settings.was_set("overrun"))
    protocol.set("overrun", *usual_overrun_ == sched::Overrun::kDrop ? "drop" : "wait");
  if (is_usually_for_console_ && !protocol.settings.was_set("pixels"))
    protocol.settings.set("pixels", "int16");
  adopt(protocol, parameters_for(protocol));
  const auto is_known = [&](const std::string& key) {
    return !protocol.stages.empty() || protocol.settings.knows(key);
  };
  for (const auto& setting : own_) {
    if (is_known(setting.first)) adopt(protocol, {setting});
  }
  for (const auto& [key, value] : command_line_) {
    if (is_known(key)) protocol.set(key, value);
  }
  return protocol;
}

void ScanSettings::adopt(Protocol& protocol, const Assignments& changes) {
  for (const auto& change : changes) {
    follow(protocol, {change}, [&](const Assignments& settings) {
      for (const auto& [key, value] : settings) protocol.set(key, value);
    });
  }
}

void ScanSettings::follow(const Protocol& protocol, const Assignments& changes, const Apply& apply) {
  Assignments settings;
  for (const auto& [key, value] : changes) {
    if (!overrides(command_line_, key))
      settings.emplace_back(key, names_file(protocol, key, value) ? find_file(key, value).string() : value);
  }
  if (settings.empty()) return;
  // What the command line says of one stage stays, though the change is for all.
  for (const auto& setting : command_line_) {
    if (overrides(settings, setting.first)) settings.push_back(setting);
  }
  try {
    apply(settings);
  } catch (const UsageError& error) {
    note_misfit(settings, error);
  }
}

}  // namespace tactus::protocols
