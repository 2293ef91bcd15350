#include "tools/jobs/replay/replay_settings.hpp"

#include <algorithm>

#include "io/fail.hpp"
#include "io/stream/decoded_source.hpp"

namespace tactus::tools {

using protocols::Protocol;

ReplaySettings::ReplaySettings(const Arguments& arguments)
    : input_(arguments.operands.front()),
      trajectory_(arguments.text("trajectory")),
      noise_(arguments.text("noise")),
      given_(given_settings(arguments)),
      is_protocol_given_(arguments.has("protocol")),
      protocol_(arguments.text("protocol")),
      files_(input_) {
  if (!io::is_recording(input_)) return;
  const io::mrd::Configuration recorded =
      io::starting_configuration(input_, *io::open_message_source(input_));
  recorded_ = recorded.settings;
  if (is_protocol_given_ || recorded.protocol.empty()) return;
  // Any other name would be taken for a path.
  const std::vector<std::string> known = protocols::built_in_protocols();
  if (std::find(known.begin(), known.end(), recorded.protocol) == known.end())
    io::fail_in(input_, "asks for the protocol {:?}, which is not built in; pass --protocol",
                recorded.protocol);
  protocol_ = recorded.protocol;
}

io::SourceOptions ReplaySettings::source_options() {
  Protocol protocol = protocol_.empty() ? Protocol{} : protocols::load_protocol(protocol_);
  Assignments recorded = recorded_;
  std::erase_if(recorded, [&](const auto& setting) { return !protocol.settings.knows(setting.first); });
  adopt(recorded, protocol);
  for (const auto& [key, value] : given_) {
    if (!protocol_.empty() || protocol.settings.knows(key)) protocol.set(key, value);
  }
  io::SourceOptions options = protocol.source_options();
  options.trajectory = trajectory_;
  options.noise = noise_;
  return options;
}

Protocol ReplaySettings::protocol_for(const io::ScanDescription& scan, const Assignments& changes) {
  Protocol protocol =
      protocols::load_protocol(protocol_.empty() ? protocols::default_protocol(scan) : protocol_);
  adopt(recorded_, protocol);
  adopt(changes, protocol);
  for (const auto& [key, value] : given_) protocol.set(key, value);
  return protocol;
}

void ReplaySettings::follow(const Assignments& changes,
                            const std::function<void(const Assignments&)>& change) {
  Assignments left = resolve(changes);
  if (left.empty()) return;
  // What was given for one stage stays, though the change is for all.
  for (const auto& setting : given_) {
    if (overrides(left, setting.first)) left.push_back(setting);
  }
  attempt([&] { change(left); }, left);
}

void ReplaySettings::adopt(const Assignments& recorded, Protocol& protocol) {
  for (const auto& setting : resolve(recorded))
    attempt([&] { protocol.set(setting.first, setting.second); }, {setting});
}

Assignments ReplaySettings::resolve(const Assignments& recorded) {
  Assignments left;
  for (const auto& [key, value] : recorded) {
    if (!overrides(given_, key))
      left.emplace_back(key, names_file(key, value) ? files_.path_of(value).string() : value);
  }
  return left;
}

/// A recording's settings need not fit another protocol, but they have to fit its own.
void ReplaySettings::attempt(const std::function<void()>& setting, const Assignments& settings) {
  try {
    setting();
  } catch (const UsageError& error) {
    if (!is_protocol_given_) io::fail_in(input_, "{}; or pass --protocol to leave that out", error.what());
    std::vector<std::string> keys;
    for (const auto& [key, value] : settings) keys.push_back(key);
    notes_.say(fmt::format("recorded settings that do not fit the protocol are left out: {}",
                           fmt::join(keys, ", ")));
  }
}

}  // namespace tactus::tools
