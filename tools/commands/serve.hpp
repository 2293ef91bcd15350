#pragma once

#include "tools/cli/command.hpp"
#include "tools/service/config.hpp"

namespace tactus::tools {

/// Reads the options of `tactus serve`, and the file that they name.
service::Config configure_service(const Arguments& arguments);

}  // namespace tactus::tools
