#pragma once

#include <filesystem>
#include <vector>

namespace tactus::tools {

/// How far a recording is read for the files that its settings name.
enum class SideFileSearch { kBeforeData, kToTheEnd };

/// Returns the files that are read along with `input`, though the command line does not name them: those that
/// an HDF5 file links to, those beside a recording, and those that a folder's links lead to.
std::vector<std::filesystem::path> companions_of(const std::filesystem::path& input,
                                                 SideFileSearch search = SideFileSearch::kBeforeData);

}  // namespace tactus::tools
