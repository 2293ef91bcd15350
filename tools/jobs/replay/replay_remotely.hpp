#pragma once

#include "tools/cli/command.hpp"

namespace tactus::tools {

/// `replay --server`. Returns the exit status.
int replay_remotely(const Arguments& arguments);

}  // namespace tactus::tools
