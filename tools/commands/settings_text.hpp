// Describes settings to users, from the tables that the program itself goes by.
#pragma once

#include "protocols/model/protocol.hpp"

namespace tactus::tools {

/// Lists for a terminal the settings that apply to a protocol, stage by stage, with their values.
std::string describe_settings(const protocols::Protocol& protocol);

/// Returns docs/settings.md.
std::string settings_page();

}  // namespace tactus::tools
