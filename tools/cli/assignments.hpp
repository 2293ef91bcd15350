// Settings as the command line and recordings give them, before there is a protocol to judge them.
#pragma once

#include <string>

#include "io/frame_source.hpp"
#include "protocols/scan/scan_settings.hpp"
#include "tools/cli/command.hpp"

namespace tactus::tools {

using io::mrd::Assignments;
using protocols::overrides;
using protocols::setting_name;

/// Those of --set.
Assignments given_settings(const Arguments& arguments);

/// The last that `key` is given; empty if none.
std::string value_in(const Assignments& settings, const std::string& key);
bool names_file(const std::string& key, const std::string& value);

/// By those of `settings` that belong to no stage, and by --trajectory.
io::SourceOptions source_options(const Assignments& settings, const Arguments& arguments);

}  // namespace tactus::tools
