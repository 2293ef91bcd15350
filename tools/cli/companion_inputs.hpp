#pragma once

#include <filesystem>
#include <vector>

namespace tactus::tools {

/// The files that are read along with `input`, though the command line does not name them: those that an HDF5
/// file links to, those beside a recording, and those that a folder's links lead to.
std::vector<std::filesystem::path> companions_of(const std::filesystem::path& input);

}  // namespace tactus::tools
