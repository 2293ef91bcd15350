// Options among the words of a command that a batch passes on.
#pragma once

#include <string>

#include "io/system/child_process.hpp"

namespace tactus::tools::batch {

/// Removes --NAME=VALUE, --NAME VALUE, -LVALUE and -L VALUE, and returns the values. `letter` may be 0.
io::Words take_option(io::Words& words, const std::string& name, char letter);

}  // namespace tactus::tools::batch
