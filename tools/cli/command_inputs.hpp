// The files that a command reads, by its arguments. Names of nothing may be among them.
#pragma once

#include <filesystem>
#include <vector>

#include "tools/cli/command.hpp"

namespace tactus::tools {

/// How far a recording is read for the files that its settings name.
enum class SideFileSearch { kBeforeData, kToTheEnd };

/// Returns the files that are read along with `input`, though the command line does not name them: those that
/// an HDF5 file links to, those beside a recording, and those that a folder's links lead to.
std::vector<std::filesystem::path> companions_of(const std::filesystem::path& input,
                                                 SideFileSearch search = SideFileSearch::kBeforeData);

/// Returns the operands, and what options and settings name. Protocols and keys are no data.
std::vector<std::filesystem::path> data_names(const Arguments& arguments);

/// Adds both files of each pair, and all that each folder holds. It opens no file.
std::vector<std::filesystem::path> with_parts(const std::vector<std::filesystem::path>& names);

/// Returns all data, including the files that the named ones lead to.
std::vector<std::filesystem::path> data_files(const Arguments& arguments,
                                              SideFileSearch search = SideFileSearch::kBeforeData);

/// Returns the file of --protocol, and those that it names.
std::vector<std::filesystem::path> protocol_files(const Arguments& arguments);

}  // namespace tactus::tools
