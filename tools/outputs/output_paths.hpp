// The names of outputs.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tactus::tools {

/// Throws UsageError if writing `outputs` would replace one of `inputs`, or one another. Both files of a cfl
/// pair count, by whichever name the pair is given.
void refuse_clashing_paths(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs);

/// Returns the rest of a PNG sequence whose start is replaced by a new one of so many `frames`. The rest
/// follows with hardly a gap, and has pictures of the same size and kind as that start.
std::vector<std::filesystem::path> older_frames(const std::filesystem::path& pattern, std::size_t frames);

}  // namespace tactus::tools
