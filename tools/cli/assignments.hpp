// Settings as the command line and recordings give them, before there is a protocol to judge them.
#pragma once

#include "io/frame_source.hpp"
#include "protocols/scan/scan_settings.hpp"
#include "tools/cli/command.hpp"

namespace tactus::tools {

using io::mrd::Assignments;
using protocols::overrides;
using protocols::setting_name;

/// Returns the settings of --set.
Assignments given_settings(const Arguments& arguments);
protocols::Protocol configured_protocol(const std::string& name, const Assignments& settings);

/// Returns the last value that `key` is given, or an empty one.
std::string value_in(const Assignments& settings, const std::string& key);
bool names_file(const std::string& key, const std::string& value);

/// Says how to read the input, by --trajectory, --noise and those of `settings` that belong to no stage.
io::SourceOptions source_options(const Assignments& settings, const Arguments& arguments);

}  // namespace tactus::tools
