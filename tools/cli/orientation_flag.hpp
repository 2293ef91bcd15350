// The flag that tells left from right in C-arm views whose DICOM does not.
#pragma once

#include <string>

#include "tools/cli/command.hpp"

namespace tactus::tools {

Option orientation_option();

/// For io::read_carm_geometry(). Throws UsageError for a value that is not allowed.
std::string view_orientation(const Arguments& arguments);

}  // namespace tactus::tools
