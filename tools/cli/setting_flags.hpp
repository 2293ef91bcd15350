// A job's settings as the flags of its command.
#pragma once

#include "protocols/model/settings.hpp"
#include "tools/cli/command.hpp"

namespace tactus::tools {

Option option_for(const protocols::Setting& setting);

/// Throws UsageError for a value that is not allowed.
protocols::Settings settings_from(const Arguments& arguments, std::vector<protocols::Setting> known);

/// Those that are not left at their defaults, as a job's request takes them.
std::map<std::string, std::string> given_settings(const protocols::Settings& settings);

}  // namespace tactus::tools
