// The files that a command reads, by its arguments. Names of nothing may be among them.
#pragma once

#include <filesystem>
#include <vector>

#include "tools/cli/command.hpp"
#include "tools/cli/companion_inputs.hpp"

namespace tactus::tools {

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
