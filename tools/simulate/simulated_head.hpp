#pragma once

#include <filesystem>
#include <string>

#include "tools/outputs/output_set.hpp"

namespace tactus::tools {

/// Writes two X-ray views of a head that has moved, and beside them its CT, their geometry and its true pose.
/// Returns what it has written, in words.
std::string write_simulated_head(const std::filesystem::path& views, int side, OutputSet& outputs);

}  // namespace tactus::tools
