// Waiting until outputs are on the disk. Failures are Errors that name the file or folder.
#pragma once

#include <filesystem>
#include <vector>

namespace tactus::tools {

/// Lists `path`, and all that it holds if it is a folder. Links are left out.
std::vector<std::filesystem::path> tree_of(const std::filesystem::path& path);

/// Returns once the contents of the files, and the names in the folders, are on the disk.
void sync_to_disk(const std::vector<std::filesystem::path>& paths);

}  // namespace tactus::tools
