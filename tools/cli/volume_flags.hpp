// The flags that say what a volume's file leaves open.
#pragma once

#include "io/volume/volume_options.hpp"
#include "tools/cli/command.hpp"

namespace tactus::tools {

/// --volume-spacing and --volume-axes.
std::vector<Option> volume_grid_options();

/// Those two and --volume-units. Throws UsageError for a value that is not allowed.
io::VolumeOptions volume_options(const Arguments& arguments);

}  // namespace tactus::tools
